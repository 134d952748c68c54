"""Whether a folder can take more."""

import os
import shutil
import tempfile
from pathlib import Path


def free_bytes(folder: Path) -> int:
    return shutil.disk_usage(folder).free


def write_problem(folder: Path) -> str:
    """Why no file can be written there, or nothing."""
    try:
        with tempfile.TemporaryFile(dir=folder, buffering=0) as probe:
            probe.write(bytes(4096))
            os.fsync(probe.fileno())
    except OSError as error:
        return str(error.strerror)
    return ""
