"""A whole agent as a folder. The server's tar holds git bundles; the folder holds bare repositories."""

import io
import shutil
import subprocess
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from souveraine.domain import agent_export
from souveraine.errors import Invalid, Unavailable

_REPOSITORIES = {agent_export.MEMORY: "memory.git", agent_export.SUBCONSCIOUS: "subconscious.git"}


def unpack(file: IO[bytes], folder: Path) -> None:
    """Turns the server's tar into a folder, which appears atomically and is private to its owner."""
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".export-") as scratch:
        draft = Path(scratch, "agent")
        draft.mkdir(mode=0o700)
        with tarfile.open(fileobj=file, mode="r:") as archive:
            for name, member in agent_export.checked_members(archive).items():
                _extract_file(archive, member, draft / name)
        for bundle, repository in _REPOSITORIES.items():
            _git("clone", "--bare", "--branch", "main", "--", draft / bundle, draft / repository)
            _git("--git-dir", draft / repository, "remote", "remove", "origin")
            (draft / bundle).unlink()
        draft.rename(folder)


def _extract_file(archive: tarfile.TarFile, member: tarfile.TarInfo, path: Path) -> None:
    """Takes only the bytes. The filters of `extractall` are not in every Python 3.11."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    path.touch(mode=0o600)
    with archive.extractfile(member) or io.BytesIO() as source, path.open("wb") as target:
        shutil.copyfileobj(source, target)


def is_one(folder: Path) -> bool:
    return (folder / agent_export.AGENT).is_file() and (folder / _REPOSITORIES[agent_export.MEMORY]).is_dir()


@contextmanager
def as_tar(path: Path) -> Iterator[IO[bytes]]:
    """What the server takes, from a folder, a tar that someone made of one, or the server's own tar."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = path if path.is_dir() else _folder_in(path, Path(scratch))
        with tempfile.TemporaryFile() if folder else path.open("rb") as file:
            if folder:
                pack(folder, file)
                file.seek(0)
            yield file


def _folder_in(tar: Path, scratch: Path) -> Path | None:
    try:
        with tarfile.open(tar, mode="r:") as archive:
            if not any(_REPOSITORIES[agent_export.MEMORY] in name.split("/") for name in archive.getnames()):
                return None
            for member in archive:
                is_plain = member.isdir() or (member.isreg() and not member.issparse())
                if not is_plain or ".." in member.name.split("/"):
                    raise Invalid(f"{member.name[:100]!r} has no place in an exported agent")
                path = scratch / member.name.lstrip("/")
                if member.isdir():
                    path.mkdir(parents=True, exist_ok=True)
                else:
                    _extract_file(archive, member, path)
    except tarfile.TarError as error:
        raise Invalid(f"{tar} is cut short, or is no tar of an agent: {error}") from error
    found = sorted(path.parent for path in scratch.rglob(agent_export.AGENT) if is_one(path.parent))
    if len(found) != 1:
        raise Invalid(f"{tar} holds {len(found)} exported agents, and not one")
    return found[0]


def pack(folder: Path, file: IO[bytes]) -> None:
    if not (folder / agent_export.AGENT).is_file():
        raise Invalid(f"{folder} holds no {agent_export.AGENT}")
    paths = [
        folder / agent_export.AGENT,
        *folder.glob(agent_export.KEY),
        *folder.glob(agent_export.WORKSPACE),
        *folder.glob(f"{agent_export.DOCUMENTS}/file-*"),
        *folder.glob("conversations/conv-*.json"),
    ]
    with tarfile.open(fileobj=file, mode="w") as archive, tempfile.TemporaryDirectory() as scratch:
        for path in paths:
            # A link would send some other file of this machine to the server.
            if not path.resolve().is_relative_to(folder.resolve()):
                raise Invalid(f"{path} leads out of {folder}")
            archive.add(path.resolve(), path.relative_to(folder).as_posix(), recursive=False)
        for bundle, repository in _REPOSITORIES.items():
            # Cloned first, since git obeys the config of a repository that it works in.
            clone = Path(scratch, repository)
            _git("clone", "--bare", "--no-local", "--", (folder / repository).resolve(), clone)
            _git("--git-dir", clone, "bundle", "create", Path(scratch, bundle), "main")
            archive.add(Path(scratch, bundle), bundle)


def _git(*arguments: str | Path) -> None:
    if not shutil.which("git"):
        raise Unavailable("moving a whole agent needs git on this machine")
    done = subprocess.run(["git", *arguments], capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise Invalid(f"git failed: {done.stderr.strip()[-300:]}")
