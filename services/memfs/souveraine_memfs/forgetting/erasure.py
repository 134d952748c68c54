"""`Erasure`: builds a repository anew without a selection, and puts it in the place of the old one.

Most of the work runs beside the agent's writes. They wait only while their last few commits are copied and
the folders are swapped. The new repository gets only the objects that its refs reach.
"""

import asyncio
from collections.abc import Collection
from contextlib import suppress
from io import BytesIO
from itertools import islice
from pathlib import Path

import pygit2
from tenacity import retry, retry_if_exception_type, stop_after_attempt

from souveraine.errors import Conflict
from souveraine.v1.forgetting_pb2 import ForgetRequest
from souveraine.v1.memfs_pb2 import REPOSITORY_KIND_MEMORY
from souveraine_memfs.content.trees import UNREADABLE
from souveraine_memfs.forgetting.cleaner import Cleaner
from souveraine_memfs.forgetting.rewrite import Rewrite
from souveraine_memfs.storage import git_program
from souveraine_memfs.storage.commit_message import compose_erasure
from souveraine_memfs.storage.pack_writer import PackWriter
from souveraine_memfs.storage.repository import MAIN, PENDING, Repo, open_git, signed_commit
from souveraine_memfs.volume.volume import Volume

_COMMITS_PER_STEP = 100
_KEPT_REFS = ("refs/heads/", "refs/tags/", PENDING)
_Refs = dict[str, pygit2.Oid]


class Erasure:
    def __init__(self, volume: Volume, repo: Repo, cleaner: Cleaner, request: ForgetRequest) -> None:
        self._volume, self._repo, self._cleaner, self._request = volume, repo, cleaner, request
        self._copied: _Refs = {}
        """The old refs whose commits have been copied."""
        self.commit = ""
        """The commit that records the erasure, if there is one."""
        self.rewritten = 0

    async def run(self) -> None:
        repo, volume = self._repo, self._volume
        async with volume.layout.scratch() as scratch:
            work, staged = scratch / "work.git", scratch / "memory.git"
            await asyncio.to_thread(_prepare, repo, work, staged)
            rewrite = await volume.read(repo, lambda: Rewrite(repo, self._cleaner))

            async def finish(present: Repo) -> Path:
                if present is not repo:
                    raise Conflict("the memory was repaired or restored meanwhile; erase again")
                await self._copy(rewrite, work, staged)
                await volume.read(repo, lambda: self._record(rewrite, staged))
                return staged

            await self._copy(rewrite, work, staged)
            if not self._request.dry_run:
                # Once more, for what was written during the long first round.
                await self._copy(rewrite, work, staged)
                await volume.replace_history(repo.address, finish)
            self.rewritten = len(rewrite.replaced)

    async def _copy(self, rewrite: Rewrite, work: Path, staged: Path) -> None:
        """Copies the commits that are new since the last round."""
        volume, repo, dry_run = self._volume, self._repo, self._request.dry_run
        refs = await volume.read(repo, lambda: _refs_of(repo))
        if refs == self._copied:
            return
        before = len(rewrite.replaced)
        listing = ("git", "rev-list", "--topo-order", "--reverse", "--stdin")
        order = BytesIO(await self._git(work, listing, refs.values(), self._copied.values()))
        commits = (pygit2.Oid(hex=line.strip().decode()) for line in order)
        with volume.layout.scratch_file() as pack:
            rewrite.pack = PackWriter(None if dry_run else pack)
            while some := list(islice(commits, _COMMITS_PER_STEP)):
                await volume.read(repo, lambda: rewrite.add(some))
            if dry_run:
                return
            await asyncio.to_thread(rewrite.pack.finish)
            pack.seek(0)
            await git_program.run(work, "nice", "git", "index-pack", "--stdin", stdin=pack)
        # Git would not look for deltas among new objects that came in one pack.
        deltas = ["--no-reuse-delta"] * (len(rewrite.replaced) > before)
        packing = ("nice", "git", "pack-objects", "--revs", "--quiet", "--non-empty", "--delta-base-offset")
        wanted, held = ([*self._kept(each, rewrite).values()] for each in (refs, self._copied))
        await self._git(work, (*packing, *deltas, str(staged / "objects/pack/pack")), wanted, held)
        self._copied = refs

    # A repack can take a file of the old repository from under git.
    @retry(retry=retry_if_exception_type(git_program.GitFailed), stop=stop_after_attempt(3), reraise=True)
    async def _git(
        self,
        work: Path,
        command: tuple[str, ...],
        wanted: Collection[pygit2.Oid],
        held: Collection[pygit2.Oid],
    ) -> bytes:
        with self._volume.layout.scratch_file() as revisions:
            revisions.write(
                "".join([*(f"{tip}\n" for tip in wanted), *(f"^{tip}\n" for tip in held)]).encode()
            )
            revisions.seek(0)
            return b"".join([piece async for piece in git_program.stream(work, *command, stdin=revisions)])

    def _kept(self, refs: _Refs, rewrite: Rewrite) -> _Refs:
        """The new repository's refs. A conflict's is left out, since the next pull finds it again."""
        holds = self._cleaner.selection.redaction.matches_name
        return {
            name: rewrite.new_id(tip)
            for name, tip in refs.items()
            if name in (MAIN, PENDING) or (name.startswith(_KEPT_REFS) and not holds(name))
        }

    def _record(self, rewrite: Rewrite, staged: Path) -> None:
        """Sets the new repository's refs, with a last commit that says that something was erased."""
        repo, git = self._repo, open_git(staged)
        refs = self._kept(self._copied, rewrite)
        operation_id = f"{self._request.operation_id}/erase"
        earlier = self._volume.operations.commit_of(repo, operation_id)
        # The agent's own memory has the record even if the text was only in the store.
        if rewrite.replaced or (repo.address.kind == REPOSITORY_KIND_MEMORY and not earlier):
            head = git[refs[repo.head_ref]].peel(pygit2.Commit)
            message = compose_erasure(operation_id, sorted(rewrite.marks))
            made = signed_commit(git, repo.key, head.tree_id, [head.id], self._request.actor, message)
            refs[repo.head_ref], self.commit = made, str(made)
        else:
            self.commit = earlier or ""
        for name, tip in refs.items():
            git.references.create(name, tip)


def _prepare(repo: Repo, work: Path, staged: Path) -> None:
    """`work` sees the old objects and the new ones. `staged` becomes the repository."""
    for path in (work, staged):
        pygit2.init_repository(path, bare=True, initial_head="main")
    (work / "objects/info/alternates").write_bytes(bytes(repo.path.absolute() / "objects"))


def _refs_of(repo: Repo) -> _Refs:
    refs = {MAIN: repo.main, repo.head_ref: repo.head.commit.id}
    git = open_git(repo.path)
    for name in set(git.references) - {MAIN, PENDING}:
        with suppress(*UNREADABLE):  # It names no commit.
            refs[name] = git.references[name].peel(pygit2.Commit).id
    return refs
