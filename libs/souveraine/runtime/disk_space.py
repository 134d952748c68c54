"""Checks a folder's free space, and whether it can be written to."""

import os
import shutil
import tempfile
from pathlib import Path


def free_bytes(folder: Path) -> int:
    return shutil.disk_usage(folder).free


def write_problem(folder: Path) -> str:
    """Why no file can be written in the folder. It is empty if one can."""
    try:
        with tempfile.TemporaryFile(dir=folder, buffering=0) as probe:
            probe.write(bytes(4096))
            os.fsync(probe.fileno())
    except OSError as error:
        return str(error.strerror)
    return ""
