"""Reading, writing, listing and removing files, by resolved paths. These block, so they run in a thread."""

import contextlib
import io
import os
import posixpath
import shutil
import stat
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO

from souveraine.core.workspace.paths import opened_folder, walk
from souveraine.core.workspace.size import check_size, counted_bytes
from souveraine.errors import Invalid, NotFound, TooLarge

MAX_FILE_BYTES = 8 << 20
"""The limit for a file that is written, edited or searched. A larger one can still be read in parts."""


@dataclass(frozen=True)
class Entry:
    path: str
    kind: str
    size: int
    modified_at: float


def read_part(folder: int, name: str, offset: int, count: int) -> tuple[bytes, int]:
    """Part of a text file, and the file's size."""
    with _opened(folder, name) as file:
        size = os.fstat(file.fileno()).st_size
        part = os.pread(file.fileno(), min(count, size), min(offset, size))
    if b"\0" in part:
        raise Invalid(f"that is a binary file of {size} bytes, not text")
    return part, size


def open_file(root: Path, path: str) -> IO[bytes]:
    with _parent_of(root, path) as (folder, name):
        return _opened(folder, name)


def read(root: Path, path: str, offset: int, count: int) -> tuple[bytes, int]:
    with _parent_of(root, path) as (folder, name):
        return read_part(folder, name, offset, count)


def write(root: Path, path: str, content: bytes, limit_mb: int) -> None:
    _check_size(len(content))
    put(root, path, io.BytesIO(content), limit_mb)


def put(root: Path, path: str, content: IO[bytes], limit_mb: int) -> None:
    """Replaces a file in one step. `limit_mb` is the workspace's, past which a file may still shrink."""
    with _parent_of(root, path, create=True) as (folder, name):
        mode, before = 0o644, 0
        with contextlib.suppress(FileNotFoundError):
            old = os.stat(name or ".", dir_fd=folder, follow_symlinks=False)
            _check_regular(old)
            mode, before = old.st_mode, counted_bytes(old)
        draft = f".souveraine-{uuid.uuid4().hex}"
        try:
            flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
            with os.fdopen(os.open(draft, flags, 0o600, dir_fd=folder), "wb") as file:
                shutil.copyfileobj(content, file)
                file.flush()
                # Measured with the draft in place, so that writers at the same time count each other's.
                if counted_bytes(os.fstat(file.fileno())) > before:
                    check_size(root, limit_mb, before)
                os.fchmod(file.fileno(), mode & 0o777)
                os.fsync(file.fileno())
            os.replace(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
            os.fsync(folder)
        finally:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(draft, dir_fd=folder)


def edit(root: Path, path: str, old: bytes, new: bytes, limit_mb: int) -> None:
    content, size = read(root, path, 0, MAX_FILE_BYTES)
    _check_size(size)
    write(root, path, replaced(content, old, new), limit_mb)


def listing(root: Path, path: str, most: int, *, recursive: bool) -> list[Entry]:
    """What a folder holds, by path. For a file, that file."""
    with _parent_of(root, path) as (folder, name):
        status = os.stat(name or ".", dir_fd=folder, follow_symlinks=False)
    if not stat.S_ISDIR(status.st_mode):
        return [_entry(path, status)]
    found = []
    for inner, entry, _ in islice(walk(root, path, recursive=recursive), most):
        with contextlib.suppress(OSError):
            found.append(_entry(inner, entry.stat(follow_symlinks=False)))
    return sorted(found, key=lambda entry: entry.path.split("/"))


def remove(root: Path, path: str, *, recursive: bool) -> None:
    if not path:
        raise Invalid("name a file or a folder in the workspace")
    with _parent_of(root, path) as (folder, name):
        if not stat.S_ISDIR(os.stat(name, dir_fd=folder, follow_symlinks=False).st_mode):
            os.unlink(name, dir_fd=folder)
        elif not recursive:
            if next(walk(root, path), None):
                raise Invalid(f"the folder {path!r} is not empty; remove it recursively")
            os.rmdir(name, dir_fd=folder)
        else:
            try:
                shutil.rmtree(name, dir_fd=folder)
            except RecursionError:
                raise Invalid(f"{path!r} is nested too deeply; have the agent remove it with bash") from None
        os.fsync(folder)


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


def _opened(folder: int, name: str) -> IO[bytes]:
    """Opened non-blocking, since a FIFO would wait for a writer."""
    descriptor = os.open(name or ".", os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
    try:
        _check_regular(os.fstat(descriptor))
    except Invalid:
        os.close(descriptor)
        raise
    return os.fdopen(descriptor, "rb")


def _check_regular(status: os.stat_result) -> None:
    if not stat.S_ISREG(status.st_mode):
        raise Invalid("that is a folder" if stat.S_ISDIR(status.st_mode) else "that is not a regular file")


def _entry(path: str, status: os.stat_result) -> Entry:
    """A command can give a file any bytes as its name, and any number as its time."""
    kinds = {stat.S_IFREG: "file", stat.S_IFDIR: "folder", stat.S_IFLNK: "link"}
    kind = kinds.get(stat.S_IFMT(status.st_mode), "other")
    shown, modified_at = os.fsencode(path).decode(errors="replace"), min(max(status.st_mtime, 0), 2e11)
    return Entry(shown, kind, status.st_size if kind == "file" else 0, modified_at)
