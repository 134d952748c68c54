"""Pushes a memory to its remote, and pulls from it."""

import asyncio
import json
from contextlib import suppress
from functools import partial
from weakref import WeakValueDictionary

import pygit2

from souveraine.errors import Conflict, SouveraineError, Unavailable
from souveraine.settings import Settings
from souveraine.v1.git_pb2 import PullConflict, PullRequest
from souveraine_memfs.storage.disk import replace_file
from souveraine_memfs.storage.erased import OLD_REMOTE, marks_of, refuse_old_history
from souveraine_memfs.storage.git_program import GitFailed
from souveraine_memfs.storage.history import contains
from souveraine_memfs.storage.repository import MAIN, Repo
from souveraine_memfs.sync.incoming import IncomingCommits, MergeConflict, accept
from souveraine_memfs.sync.quarantine import quarantine_for
from souveraine_memfs.sync.remote import remote_of, remote_url, run_against_remote
from souveraine_memfs.volume.volume import Volume

MAX_PULL_BYTES = 2**30
_THEIRS = "refs/souveraine/theirs"
# `ulimit` counts in blocks of 512 bytes, and a fetch writes one pack.
_BOUNDED = ("sh", "-c", f'ulimit -f {MAX_PULL_BYTES // 512} && exec "$@"', "sh")


class RemoteSync:
    def __init__(self, volume: Volume, settings: Settings) -> None:
        self._volume, self._settings = volume, settings
        self._pushing: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self.push_errors: dict[str, str] = {}

    async def push(self, repo: Repo) -> None:
        agent_id = repo.address.owner_id
        async with self._pushing.setdefault(agent_id, asyncio.Lock()):
            try:
                await self._push(repo)
            except SouveraineError as error:
                self.push_errors[agent_id] = str(error)
                raise
            self.push_errors.pop(agent_id, None)

    async def pull(self, repo: Repo, request: PullRequest) -> None:
        remote = remote_of(repo, self._settings)
        fetch = ("git", "fetch", "--quiet", "--no-tags", "--", remote.url, f"{MAIN}:{_THEIRS}")
        async with quarantine_for(self._volume.layout, repo) as quarantine:
            try:
                await run_against_remote(remote, repo.key, self._settings, quarantine.path, *_BOUNDED, *fetch)
            except GitFailed as error:
                raise Unavailable(f"cannot pull from the remote: {error}") from None
            tip = pygit2.Oid(hex=(quarantine.path / _THEIRS).read_text().strip())
            await self._volume.read(
                repo, lambda: refuse_old_history(repo, quarantine.open(), tip, OLD_REMOTE)
            )
            incoming = IncomingCommits(
                quarantine, tip, request.actor, "pull", request.block_room, request.prefer
            )
            try:
                await accept(self._volume, repo, incoming)
            except MergeConflict as conflict:
                await self._volume.write(repo.address, partial(_keep_conflict, incoming, conflict.paths))
            else:
                await asyncio.to_thread((repo.path.parent / "conflict.json").unlink, missing_ok=True)

    async def _push(self, repo: Repo) -> None:
        remote, main = remote_of(repo, self._settings), repo.main
        push = ("git", "push", "--quiet", "--", remote.url, f"{main}:{MAIN}")
        async with quarantine_for(self._volume.layout, repo) as quarantine:
            try:
                await run_against_remote(remote, repo.key, self._settings, quarantine.path, *push)
            except GitFailed as error:
                if "[rejected]" in str(error):
                    raise Conflict(await self._volume.read(repo, lambda: _why_rejected(repo))) from None
                raise Unavailable(f"cannot push to the remote: {error}") from None
        note = json.dumps({remote.url: str(main)}).encode()
        await self._volume.read(repo, lambda: replace_file(repo.path.parent / "pushed.json", note))


def last_pushed(repo: Repo) -> str:
    return str(_pushed(repo).get(remote_url(repo), ""))


def known_remotes(repo: Repo) -> list[str]:
    """The remote that is set, and the one that was last pushed to."""
    return sorted({remote_url(repo), *_pushed(repo)} - {""})


def _pushed(repo: Repo) -> dict[str, str]:
    with suppress(FileNotFoundError, ValueError):  # Without the note, all is pushed again.
        return dict(json.loads((repo.path.parent / "pushed.json").read_bytes()))
    return {}


def _why_rejected(repo: Repo) -> str:
    if (pushed := last_pushed(repo)) and pushed not in repo.git and marks_of(repo):
        return OLD_REMOTE
    return "the remote has commits that the memory lacks; git/pull first"


def unresolved_conflict(repo: Repo) -> PullConflict | None:
    """The last pull's conflict, unless a person has since merged it in a clone."""
    with suppress(FileNotFoundError, ValueError, KeyError):  # The next pull finds it again.
        conflict = PullConflict(**json.loads((repo.path.parent / "conflict.json").read_bytes()))
        if not contains(repo.git, repo.head.commit.id, pygit2.Oid(hex=conflict.theirs)):
            return conflict
    return None


def _keep_conflict(incoming: IncomingCommits, paths: list[str], repo: Repo) -> None:
    """Records a conflict, and keeps the remote's commits under a ref that no clone is shown."""
    incoming.quarantine.release(repo, incoming.tip)
    repo.git.references.create(_THEIRS, incoming.tip, force=True)
    conflict = {"ours": str(repo.head.commit.id), "theirs": str(incoming.tip), "paths": paths[:1000]}
    replace_file(repo.path.parent / "conflict.json", json.dumps(conflict).encode())
