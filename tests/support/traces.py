"""Looks for a text in every byte under a folder."""

import os
import secrets
import string
import subprocess
from contextlib import suppress
from pathlib import Path


def new_secret():
    """A word that no other test has stored."""
    return "Zq" + "".join(secrets.choice(string.ascii_lowercase) for _ in range(12))


def traces_of(text, folder):
    """The files that hold the text in any letter case, and the repositories that hold it in any object."""
    wanted, found = text.lower().encode(), []
    for root, folders, files in os.walk(folder):
        found += [f"{root}/{name}" for name in (*folders, *files) if wanted in name.lower().encode()]
        for file in (Path(root, name) for name in files):
            with suppress(FileNotFoundError):
                found += [str(file)] * (wanted in file.read_bytes().lower())
        if "objects" in folders and "HEAD" in files:
            command = ["git", "--git-dir", root, "cat-file", "--batch-all-objects", "--batch"]
            objects = subprocess.run(command, capture_output=True, check=True).stdout
            found += [root] * (wanted in objects.lower())
    return found
