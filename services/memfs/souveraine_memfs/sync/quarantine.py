"""A scratch repository that holds commits from outside until they are accepted, or thrown away with it."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import IO

import pygit2

from souveraine.errors import Conflict, Invalid, Unavailable
from souveraine_memfs.storage import git_program
from souveraine_memfs.storage.disk import fsync
from souveraine_memfs.storage.repository import MAIN, OBJECTS_PER_PACK, Repo
from souveraine_memfs.volume.layout import Layout


class Quarantine:
    def __init__(self, path: Path, repo: Repo) -> None:
        self.path = path
        self._repo, self._erasures = repo, repo.erasures
        pygit2.init_repository(path, bare=True)
        (path / "objects/info/alternates").write_bytes(bytes(repo.path / "objects"))
        (path / MAIN).write_text(f"{repo.head.commit.id}\n")

    def open(self) -> pygit2.Repository:
        """Opens the quarantine, which can read the memory's objects but writes only to itself."""
        self._check_current()
        return pygit2.Repository(self.path)

    def release(self, repo: Repo, tip: pygit2.Oid) -> None:
        """Copies what `tip` needs, and no more, into the memory. Call it as the repository's writer."""
        self._check_current()
        packs = repo.path / "objects/pack"
        command = ("git", "pack-objects", "--revs", "--quiet", "--non-empty", packs / "pack")
        revisions = f"{tip}\n^{repo.head.commit.id}\n".encode()
        done = git_program.run_blocking(self.path, *command, input=revisions, capture_output=True)
        if done.returncode:
            raise Unavailable(f"cannot store the commits: {done.stderr.decode(errors='replace')}")
        fsync(packs)
        repo.loose_objects += OBJECTS_PER_PACK
        repo.reopen()

    def _check_current(self) -> None:
        if self._repo.erasures != self._erasures:
            raise Conflict("something was erased from this memory meanwhile; try again")


@asynccontextmanager
async def quarantine_for(layout: Layout, repo: Repo) -> AsyncIterator[Quarantine]:
    async with layout.scratch() as folder:
        yield await asyncio.to_thread(Quarantine, folder, repo)


async def index_pack(repository: Path, pack: IO[bytes]) -> None:
    """Adds a pack to a repository. The file is read from its position, so it must be unbuffered."""
    try:
        await git_program.run(
            repository, "git", "index-pack", "--stdin", "--fix-thin", "--strict", stdin=pack
        )
    except git_program.GitFailed as error:
        raise Invalid(f"git cannot accept the objects: {error}") from None
