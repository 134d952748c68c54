"""The `Git` gRPC service: smart HTTP, git status, and pushes to and pulls from a remote."""

from collections.abc import AsyncIterator
from contextlib import aclosing
from itertools import islice

import pygit2

from souveraine.v1 import git_pb2 as pb
from souveraine.v1.git_pb2_grpc import GitServicer
from souveraine_memfs.content.trees import changed_files
from souveraine_memfs.storage.repository import Address, Repo
from souveraine_memfs.sync import smart_http
from souveraine_memfs.sync.auto_push import AutoPush
from souveraine_memfs.sync.remote import remote_url, ssh_public_key
from souveraine_memfs.sync.remote_sync import RemoteSync, last_pushed, unresolved_conflict
from souveraine_memfs.volume.volume import Volume

_LISTED_FILES = 1000


class GitService(GitServicer):
    def __init__(self, volume: Volume, remote_sync: RemoteSync, auto_push: AutoPush) -> None:
        self._volume, self._remote_sync, self._auto_push = volume, remote_sync, auto_push

    async def ServeGit(
        self, request_iterator: AsyncIterator[pb.GitRequestPiece], context: object
    ) -> AsyncIterator[pb.GitResponsePiece]:
        async with aclosing(smart_http.serve(self._volume, aiter(request_iterator))) as output:
            async for data in output:
                yield pb.GitResponsePiece(data=data)

    async def ConfigureGit(self, request: pb.ConfigureGitRequest, context: object) -> pb.GitStatus:
        repo = await self._volume.open(Address(request.agent_id))
        await self._volume.set_git_choices(repo, request.choices)
        self._auto_push.reconfigured(repo)
        return await self._status(repo)

    async def GetGitStatus(self, request: pb.GitRequest, context: object) -> pb.GitStatus:
        return await self._status(await self._volume.open(Address(request.agent_id)))

    async def CommitPending(self, request: pb.GitRequest, context: object) -> pb.GitStatus:
        repo = await self._volume.open(Address(request.agent_id))
        await self._volume.write(repo.address, Repo.publish)
        self._auto_push.head_moved(repo)
        return await self._status(repo)

    async def PushToRemote(self, request: pb.GitRequest, context: object) -> pb.GitStatus:
        repo = await self._volume.open(Address(request.agent_id))
        await self._remote_sync.push(repo)
        return await self._status(repo)

    async def PullFromRemote(self, request: pb.PullRequest, context: object) -> pb.GitStatus:
        repo = await self._volume.open(Address(request.agent_id))
        await self._remote_sync.pull(repo, request)
        return await self._status(repo)

    async def _status(self, repo: Repo) -> pb.GitStatus:
        def read() -> pb.GitStatus:
            main, head = repo.main, repo.head
            ahead = changed_files(repo.git[main].peel(pygit2.Tree), head.tree)
            return pb.GitStatus(
                head=str(head.commit.id),
                main=str(main),
                uncommitted=[change.path for change in islice(ahead, _LISTED_FILES)],
                remote=remote_url(repo),
                pushed=last_pushed(repo),
                push_error=self._remote_sync.push_errors.get(repo.address.owner_id, ""),
                ssh_public_key=ssh_public_key(repo.key),
                conflict=unresolved_conflict(repo),
            )

        return await self._volume.read(repo, read)
