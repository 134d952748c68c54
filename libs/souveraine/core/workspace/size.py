"""Measures a workspace against its size limit."""

import contextlib
import os
import stat
from pathlib import Path

from souveraine.errors import TooLarge

MAX_NESTING = 200

_LEAST_BYTES = 4096
"""What any entry counts for, which bounds their number too."""


def used_bytes(root: Path) -> int:
    """Follows no link. Raises `TooLarge` for folders too deep to measure, which could hide any amount."""
    return _bytes_in(str(root), None, 0, set())


def check_size(root: Path, limit_mb: int, freed_bytes: int = 0) -> None:
    """Raises `TooLarge` unless the workspace is within its limit once `freed_bytes` are gone."""
    if used_bytes(root) - freed_bytes > limit_mb << 20:
        raise too_full(limit_mb)


def too_full(limit_mb: int) -> TooLarge:
    return TooLarge(f"a workspace holds at most {limit_mb} MB (tools.workspace_mb); delete or empty a file")


def counted_bytes(status: os.stat_result) -> int:
    return max(status.st_size, _LEAST_BYTES)


def _bytes_in(name: str, parent: int | None, depth: int, linked: set[int]) -> int:
    if depth > MAX_NESTING:
        raise TooLarge(f"a workspace's folders are at most {MAX_NESTING} deep; delete the deeper ones")
    total = 0
    # A running command may remove or replace any entry meanwhile.
    with contextlib.suppress(FileNotFoundError, NotADirectoryError), contextlib.ExitStack() as held:
        folder = _open_folder(name, parent)
        held.callback(os.close, folder)
        for entry in os.listdir(folder):  # noqa: PTH208
            with contextlib.suppress(FileNotFoundError, PermissionError):
                status = os.stat(entry, dir_fd=folder, follow_symlinks=False)
                total += 0 if status.st_ino in linked else counted_bytes(status)
                if stat.S_ISDIR(status.st_mode):
                    total += _bytes_in(entry, folder, depth + 1, linked)
                elif status.st_nlink > 1:
                    linked.add(status.st_ino)
    return total


def _open_folder(name: str, parent: int | None) -> int:
    """A folder that a command closed to its owner is opened up again, or its files would not count."""
    flags = os.O_DIRECTORY | (0 if parent is None else os.O_NOFOLLOW)
    if not os.access(name, os.R_OK | os.X_OK, dir_fd=parent) and hasattr(os, "O_PATH"):
        handle = os.open(name, os.O_PATH | flags, dir_fd=parent)
        try:
            Path(f"/proc/self/fd/{handle}").chmod(os.fstat(handle).st_mode | stat.S_IRUSR | stat.S_IXUSR)
        finally:
            os.close(handle)
    return os.open(name, os.O_RDONLY | flags, dir_fd=parent)
