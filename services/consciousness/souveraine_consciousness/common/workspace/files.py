"""Reading and writing one file, by a resolved path. These block, so they run in a thread."""

import contextlib
import os
import posixpath
import stat
import uuid
from collections.abc import Iterator
from pathlib import Path

from souveraine.errors import Invalid, NotFound, TooLarge
from souveraine_consciousness.common.workspace.paths import opened_folder

MAX_FILE_BYTES = 8 << 20
"""The limit for a file that is written, edited or searched. A larger one can still be read in parts."""


def read_part(folder: int, name: str, offset: int, count: int) -> tuple[bytes, int]:
    """Part of a file, and the file's size. Opened non-blocking, since a FIFO would wait for a writer."""
    descriptor = os.open(name or ".", os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
    try:
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode):
            raise Invalid(
                "that is a folder" if stat.S_ISDIR(status.st_mode) else "that is not a regular file"
            )
        part = os.pread(descriptor, min(count, status.st_size), min(offset, status.st_size))
    finally:
        os.close(descriptor)
    if b"\0" in part:
        raise Invalid(f"that is a binary file of {status.st_size} bytes, not text")
    return part, status.st_size


def read(root: Path, path: str, offset: int, count: int) -> tuple[bytes, int]:
    with _parent_of(root, path) as (folder, name):
        return read_part(folder, name, offset, count)


def write(root: Path, path: str, content: bytes) -> None:
    _check_size(len(content))
    with _parent_of(root, path, create=True) as (folder, name):
        _replace(folder, name, content)


def edit(root: Path, path: str, old: bytes, new: bytes) -> None:
    with _parent_of(root, path) as (folder, name):
        content, size = read_part(folder, name, 0, MAX_FILE_BYTES)
        _check_size(size)
        content = replaced(content, old, new)
        _check_size(len(content))
        _replace(folder, name, content)


def replaced(content: bytes, old: bytes, new: bytes) -> bytes:
    """Replaces the one occurrence of `old`. In a file with only CRLF line ends, LF stands for CRLF."""
    if content.count(b"\n") == content.count(b"\r\n") > 0:
        old, new = (text.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n") for text in (old, new))
    if (count := content.count(old)) != 1:
        raise Invalid(f"`old` must occur exactly once in the file, and occurs {count} times")
    return content.replace(old, new)


def _check_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise TooLarge(f"a file that is written or edited has at most {MAX_FILE_BYTES >> 20} MB")


@contextlib.contextmanager
def _parent_of(root: Path, path: str, *, create: bool = False) -> Iterator[tuple[int, str]]:
    parent, name = posixpath.split(path)
    try:
        with opened_folder(root, parent, create=create) as folder:
            yield folder, name
    except FileNotFoundError:
        raise NotFound(f"there is no file {path!r} in the workspace") from None
    except OSError as error:
        raise Invalid(f"{path!r}: {error.strerror}") from None


def _replace(folder: int, name: str, content: bytes) -> None:
    mode = 0o644
    with contextlib.suppress(FileNotFoundError):
        mode = os.stat(name or ".", dir_fd=folder, follow_symlinks=False).st_mode
        if not stat.S_ISREG(mode):
            raise Invalid("that is not a regular file")
    draft = f".souveraine-{uuid.uuid4().hex}"
    try:
        with os.fdopen(
            os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder), "wb"
        ) as file:
            file.write(content)
            file.flush()
            os.fchmod(file.fileno(), mode & 0o777)
            os.fsync(file.fileno())
        os.replace(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
        os.fsync(folder)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(draft, dir_fd=folder)
