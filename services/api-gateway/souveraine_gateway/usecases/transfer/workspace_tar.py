"""Writes and restores a workspace as a tar. No link is followed, since an agent's commands made them."""

import os
import shutil
import stat
import tarfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from souveraine.domain import agent_export
from souveraine.errors import Conflict, Invalid, TooLarge

_MAX_DEPTH = 100


def write_workspace(root: Path, file: IO[bytes]) -> list[str]:
    """Writes the tar, and returns the paths that could not be read. Pipes and sockets are skipped."""
    with tarfile.open(fileobj=file, mode="w") as archive:
        try:
            with _opened(str(root), None) as folder:
                return _add_entries(archive, folder, "")
        except PermissionError:
            return ["./"]


@contextmanager
def _opened(name: str, parent: int | None) -> Iterator[int]:
    # A running command may have put a link or a pipe there since it was looked at.
    descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=parent)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _add_entries(archive: tarfile.TarFile, folder: int, prefix: str) -> list[str]:
    if prefix.count("/") >= _MAX_DEPTH:
        return [prefix]
    unread = []
    for name in sorted(os.listdir(folder)):
        member = tarfile.TarInfo(prefix + name)
        try:
            mode = os.stat(name, dir_fd=folder, follow_symlinks=False).st_mode
            if stat.S_ISLNK(mode):
                member.type, member.linkname = tarfile.SYMTYPE, os.readlink(name, dir_fd=folder)
                _add(archive, member)
            elif stat.S_ISDIR(mode) or stat.S_ISREG(mode):
                with _opened(name, folder) as descriptor:
                    unread += _add_opened(archive, member, descriptor)
        except FileNotFoundError:
            continue
        except OSError:
            unread.append(member.name)
    return unread


def _add_opened(archive: tarfile.TarFile, member: tarfile.TarInfo, descriptor: int) -> list[str]:
    found = os.fstat(descriptor)
    member.mode, member.mtime = found.st_mode & 0o777, int(found.st_mtime)
    if stat.S_ISDIR(found.st_mode):
        member.type = tarfile.DIRTYPE
        _add(archive, member)
        return _add_entries(archive, descriptor, f"{member.name}/")
    member.size = found.st_size
    with open(descriptor, "rb", closefd=False) as content:
        _add(archive, member, content)
    return []


def _add(archive: tarfile.TarFile, member: tarfile.TarInfo, content: IO[bytes] | None = None) -> None:
    if archive.offset + member.size > agent_export.MAX_BYTES:
        raise TooLarge(f"the workspace has more than the {agent_export.MAX_BYTES >> 30} GiB of an export")
    try:
        archive.addfile(member, content)
    except OSError as error:
        # Half of it is in the tar, so the export cannot go on.
        raise Conflict(f"the workspace's {member.name!r} was not copied: {error}; try again") from error


def restore_workspace(file: IO[bytes], root: Path) -> None:
    """Unpacks into `root`, which must not exist. The caller removes it after a failure."""
    root.parent.mkdir(mode=0o700, exist_ok=True)
    root.mkdir()
    folders = {"": root}
    with tarfile.open(fileobj=file, mode="r:") as archive:
        for count, member in enumerate(archive):
            if count >= agent_export.MAX_WORKSPACE_FILES:
                raise TooLarge(
                    f"{agent_export.WORKSPACE} may have {agent_export.MAX_WORKSPACE_FILES:,} files"
                )
            parent, _, name = member.name.rpartition("/")
            # Only a folder that was made here can be a parent, so nothing is reached through a link.
            placed = parent in folders and name not in ("", ".", "..") and not member.name.startswith("/")
            if not placed or member.issparse() or not (member.isreg() or member.isdir() or member.issym()):
                raise Invalid(f"{member.name[:100]!r} has no place in {agent_export.WORKSPACE}")
            try:
                _create(archive, member, folders[parent] / name)
            except (OSError, ValueError, OverflowError) as error:
                cause = getattr(error, "strerror", None) or error
                raise Invalid(
                    f"{agent_export.WORKSPACE}: cannot make {member.name[:100]!r}: {cause}"
                ) from error
            if member.isdir():
                folders[member.name] = folders[parent] / name


def _create(archive: tarfile.TarFile, member: tarfile.TarInfo, path: Path) -> None:
    """Fails if anything is there already."""
    if member.issym():
        path.symlink_to(member.linkname)
    elif member.isdir():
        path.mkdir(mode=member.mode & 0o777 | stat.S_IRWXU)
    elif content := archive.extractfile(member):
        with path.open("xb") as target:
            shutil.copyfileobj(content, target)
        path.chmod(member.mode & 0o777)
        os.utime(path, (member.mtime, member.mtime))
