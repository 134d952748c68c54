"""The `History` gRPC service: log, diff, earlier versions, restore and signature checks."""

import pygit2

from souveraine.errors import NotFound
from souveraine.v1 import history_pb2 as pb
from souveraine.v1.history_pb2_grpc import HistoryServicer
from souveraine.v1.memfs_pb2 import Repository
from souveraine_memfs.content.draft import lookup
from souveraine_memfs.content.files import to_file
from souveraine_memfs.content.paths import check_path
from souveraine_memfs.storage import history
from souveraine_memfs.storage.repository import Address, Repo
from souveraine_memfs.storage.restore import restore
from souveraine_memfs.storage.signatures import verify_history
from souveraine_memfs.volume.volume import Volume


class HistoryService(HistoryServicer):
    def __init__(self, volume: Volume) -> None:
        self._volume = volume

    async def ReadVersion(self, request: pb.ReadVersionRequest, context: object) -> pb.FileVersion:
        def read() -> pb.FileVersion:
            commit = history.resolve(repo, request.revision)
            blob = lookup(commit.tree, request.path)
            if not isinstance(blob, pygit2.Blob):
                raise NotFound(f"there is no memory file {request.path}")
            file = to_file(request.path, blob.data)
            return pb.FileVersion(file=file, content=blob.data, commit=str(commit.id))

        check_path(request.path)
        repo = await self._volume.open(Address.of(request.repository))
        return await self._volume.read(repo, read)

    async def ListCommits(self, request: pb.ListCommitsRequest, context: object) -> pb.CommitList:
        repo = await self._volume.open(Address.of(request.repository))
        return await self._volume.read(repo, lambda: history.list_commits(repo, request))

    async def Diff(self, request: pb.DiffRequest, context: object) -> pb.Difference:
        repo = await self._volume.open(Address.of(request.repository))
        return await self._volume.read(repo, lambda: history.diff(repo, request))

    async def Restore(self, request: pb.RestoreRequest, context: object) -> pb.Restoration:
        def write(repo: Repo) -> pb.Restoration:
            earlier = self._volume.operations.commit_of(repo, request.operation_id)
            return pb.Restoration(commit=earlier) if earlier else restore(repo, request)

        return await self._volume.write(Address.of(request.repository), write)

    async def VerifyHistory(self, request: Repository, context: object) -> pb.HistoryVerdict:
        def check() -> pb.HistoryVerdict:
            # A handle of its own, so that it reads the disk and not what is cached.
            git = pygit2.Repository(repo.path)
            return verify_history(git, git.references[repo.head_ref].peel(pygit2.Commit).id, repo.key.public)

        repo = await self._volume.open(Address.of(request))
        return await self._volume.read(repo, check)
