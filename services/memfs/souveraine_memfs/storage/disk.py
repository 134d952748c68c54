"""File operations that are synced to disk, and so survive a power cut."""

import os
from pathlib import Path


def fsync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def create_file(path: Path, content: bytes, mode: int = 0o644) -> None:
    """Creates a file that has its mode from the start. The caller syncs the folder."""
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def move_into_place(staged: Path, target: Path) -> None:
    """Moves a finished folder into place in one step."""
    for path in (*staged.rglob("*"), staged):
        fsync(path)
    staged.rename(target)
    fsync(target.parent)


def replace_file(path: Path, content: bytes) -> None:
    """Replaces a file atomically. The file must have one writer at a time."""
    draft = path.with_suffix(".new")
    draft.unlink(missing_ok=True)
    create_file(draft, content, 0o600)
    draft.rename(path)
    fsync(path.parent)
