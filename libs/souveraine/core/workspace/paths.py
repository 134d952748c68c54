"""Paths in a workspace. They are resolved, then checked, then opened without following any link."""

import contextlib
import os
import posixpath
import time
from collections.abc import Iterator
from pathlib import Path

from souveraine.errors import Invalid, TooLarge

WORKSPACE = "/workspace"
"""Where tools see it."""
MAX_DEPTH = 64
WALK_SECONDS = 10

_MAX_LINKS = 16
_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


def relative(path: str) -> str:
    """Normalises a path. The root becomes "", and a path outside starts with `..`, which no rule allows."""
    normal = posixpath.normpath(path)
    if normal == WORKSPACE or normal.startswith(f"{WORKSPACE}/"):
        return normal.removeprefix(WORKSPACE).lstrip("/")
    return f"..{normal}" if normal.startswith("/") else "" if normal == "." else normal


def leaves(path: str) -> bool:
    """Whether a relative path leads out of the workspace."""
    return path.partition("/")[0] == ".."


def scope(verb: str, path: str) -> str:
    return f"{verb}:workspace/{path}"


def resolved(root: Path, path: str) -> str:
    """Follows links as a command in the sandbox would."""
    for _ in range(_MAX_LINKS):
        if leaves(path) or (link := _first_link(root, path)) is None:
            return path
        path = relative(posixpath.join(*link))
    raise Invalid(f"the path leads through more than {_MAX_LINKS} links")


@contextlib.contextmanager
def opened_folder(root: Path, path: str, *, create: bool = False) -> Iterator[int]:
    descriptor = os.open(root, os.O_RDONLY | os.O_DIRECTORY)
    try:
        for name in _names(path):
            if create:
                with contextlib.suppress(FileExistsError):
                    os.mkdir(name, dir_fd=descriptor)
                    os.fsync(descriptor)
            descriptor, parent = os.open(name, _FOLDER, dir_fd=descriptor), descriptor
            os.close(parent)
        yield descriptor
    finally:
        os.close(descriptor)


def walk(root: Path, start: str, *, recursive: bool = True) -> Iterator[tuple[str, os.DirEntry[str], int]]:
    """Each entry under a folder, with its path and its open parent. Links are listed and not followed."""
    deadline, pending = time.monotonic() + WALK_SECONDS, [start]
    while pending:
        path = pending.pop()
        with contextlib.suppress(OSError), opened_folder(root, path) as folder, os.scandir(folder) as entries:
            for entry in entries:
                if time.monotonic() > deadline:
                    raise TooLarge(f"the folder takes more than {WALK_SECONDS} s to go through")
                inner = posixpath.join(path, entry.name)
                yield inner, entry, folder
                if recursive and entry.is_dir(follow_symlinks=False) and inner.count("/") < MAX_DEPTH - 1:
                    pending.append(inner)


def _names(path: str) -> list[str]:
    names = path.split("/") if path else []
    if len(names) > MAX_DEPTH or ".." in names:
        raise Invalid(f"a path stays in the workspace, at most {MAX_DEPTH} folders deep")
    return names


def _first_link(root: Path, path: str) -> tuple[str, ...] | None:
    """The link's folder, its target, and the rest of the path."""
    names = _names(path)
    for depth, name in enumerate(names):
        parent = "/".join(names[:depth])
        with contextlib.suppress(OSError), opened_folder(root, parent) as folder:
            return parent, os.readlink(name, dir_fd=folder), *names[depth + 1 :]
    return None
