"""`Repository`: the calls to memfs that concern one git repository."""

from collections.abc import AsyncIterator, Iterable, Sequence
from typing import TypeAlias

from souveraine.core.memory import read_batch
from souveraine.domain.ids import new_id
from souveraine.runtime.peers import Peers
from souveraine.runtime.rpc import Peer
from souveraine.store.db.paging import Page
from souveraine.v1 import history_pb2, search_pb2
from souveraine.v1 import memfs_pb2 as pb
from souveraine.v1.bundles_pb2_grpc import BundlesStub
from souveraine.v1.history_pb2_grpc import HistoryStub
from souveraine.v1.memfs_pb2_grpc import MemfsStub
from souveraine.v1.search_pb2_grpc import SearchStub

Actor: TypeAlias = pb.Actor.ValueType

SHARED_SHARD = 0
"""The shard of users' shared repositories. The first exists in every deployment, and stays first."""
_VERIFY_SECONDS = 600


class Repository:
    """An agent's memory, Aster's, or a user's shared blocks and archives.

    A write with an `operation_id` that memfs has seen does nothing, so pass a stable one for any write that
    may be repeated after a crash. The default is a fresh one.
    """

    def __init__(self, peers: Peers, shard: int, id_: pb.Repository, client: str = "") -> None:
        self._peers = peers
        self.shard = shard
        self.id = id_
        self._client = client

    @property
    def _memfs(self) -> Peer:
        return self._peers.shard(self.shard)

    # Files

    async def read(
        self,
        paths: Iterable[str] = (),
        patterns: Iterable[str] = (),
        *,
        with_outline: bool = False,
        known_version: str = "",
    ) -> pb.Snapshot:
        """The files at the paths or matching the globs, all from one commit. Missing ones are left out."""
        request = pb.ReadRequest(
            repository=self.id,
            paths=paths,
            patterns=patterns,
            with_outline=with_outline,
            known_version=known_version,
        )
        return await read_batch.read(self._memfs, request)

    async def files(self, paths: Iterable[str] = (), patterns: Iterable[str] = ()) -> dict[str, pb.File]:
        """As `read`, by path."""
        return {file.path: file for file in (await self.read(paths, patterns)).files}

    async def file(self, path: str) -> pb.File | None:
        return next(iter((await self.read([path])).files), None)

    async def list_folder(
        self, folder: str = "", *, recursive: bool = False, limit: int = 0, stretch: pb.Stretch | None = None
    ) -> pb.Listing:
        request = pb.ListRequest(
            repository=self.id, folder=folder, recursive=recursive, limit=limit, stretch=stretch
        )
        return await read_batch.list_folder(self._memfs, request)

    async def write(
        self,
        changes: Iterable[pb.Change],
        *,
        actor: Actor,
        summary: str,
        operation_id: str = "",
        block_room: pb.BlockRoom | None = None,
    ) -> pb.WriteResponse:
        """Makes one signed commit of all the changes, or none."""
        request = pb.WriteRequest(
            repository=self.id,
            operation_id=operation_id or new_id("edit"),
            actor=actor,
            summary=summary,
            changes=changes,
            block_room=block_room,
            client=self._client,
        )
        return await self._memfs.stub(MemfsStub).Write(request)

    async def status(self) -> pb.RepositoryStatus:
        return await self._memfs.stub(MemfsStub).Status(self.id)

    # Passages

    async def add_passages(
        self, passages: Iterable[pb.Passage], *, actor: Actor, operation_id: str = ""
    ) -> Sequence[pb.Passage]:
        request = pb.AddPassagesRequest(
            repository=self.id, operation_id=operation_id or new_id("edit"), actor=actor, passages=passages
        )
        return (await self._memfs.stub(MemfsStub).AddPassages(request)).passages

    async def list_passages(
        self,
        page: Page,
        *,
        archive_id: str = "",
        containing: str = "",
        cursor_times: dict[str, float] | None = None,
    ) -> pb.PassageList:
        """A page of passages. `cursor_times` dates cursors that may be passages of another repository."""
        request = pb.ListPassagesRequest(
            repository=self.id,
            descending=page.descending,
            after=page.after or "",
            before=page.before or "",
            limit=page.limit,
            containing=containing,
            archive_id=archive_id,
            cursor_times=cursor_times,
        )
        return await self._memfs.stub(MemfsStub).ListPassages(request)

    async def delete_passage(self, passage_id: str, *, actor: Actor, archive_id: str = "") -> None:
        request = pb.DeletePassageRequest(
            repository=self.id,
            operation_id=new_id("edit"),
            actor=actor,
            passage_id=passage_id,
            archive_id=archive_id,
        )
        await self._memfs.stub(MemfsStub).DeletePassage(request)

    # History

    async def read_version(self, path: str, revision: str = "") -> history_pb2.FileVersion:
        request = history_pb2.ReadVersionRequest(repository=self.id, path=path, revision=revision)
        return await self._memfs.stub(HistoryStub).ReadVersion(request)

    async def commits(
        self, path: str = "", *, after: str = "", limit: int
    ) -> Sequence[history_pb2.MemoryCommit]:
        """Lists commits, newest first. With a path, only those that changed that file or folder."""
        request = history_pb2.ListCommitsRequest(repository=self.id, path=path, after=after, limit=limit)
        return (await self._memfs.stub(HistoryStub).ListCommits(request)).commits

    async def diff(self, from_revision: str, to_revision: str, path: str = "") -> history_pb2.Difference:
        request = history_pb2.DiffRequest(
            repository=self.id, from_revision=from_revision, to_revision=to_revision, path=path
        )
        return await self._memfs.stub(HistoryStub).Diff(request)

    async def restore(
        self, revision: str, path: str, *, actor: Actor, block_room: pb.BlockRoom | None
    ) -> history_pb2.Restoration:
        request = history_pb2.RestoreRequest(
            repository=self.id,
            operation_id=new_id("restore"),
            actor=actor,
            revision=revision,
            path=path,
            block_room=block_room,
        )
        return await self._memfs.stub(HistoryStub).Restore(request)

    async def verify_history(self) -> history_pb2.HistoryVerdict:
        return await self._memfs.stub(HistoryStub).VerifyHistory(self.id, timeout=_VERIFY_SECONDS)

    async def export_bundle(self) -> AsyncIterator[bytes]:
        """The whole history as a git bundle."""
        async for piece in self._memfs.stub(BundlesStub).ExportRepository(self.id):
            yield piece.data

    # The search index

    async def index_state(self) -> search_pb2.IndexState:
        return await self._memfs.stub(SearchStub).IndexStatus(self.id)

    async def reindex(self) -> None:
        await self._memfs.stub(SearchStub).Reindex(self.id)


def shared_repository(peers: Peers, user_id: str, client: str = "") -> Repository:
    """The blocks and archives that several of a user's agents hold. Its first write creates it."""
    return Repository(
        peers, SHARED_SHARD, pb.Repository(owner_id=user_id, kind=pb.REPOSITORY_KIND_SHARED), client
    )
