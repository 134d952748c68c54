"""`AgentGit`: the calls to memfs for cloning and pushing an agent's memory, and for its remote."""

from collections.abc import AsyncIterator

from souveraine.core.memory.repository import Actor
from souveraine.runtime.rpc import Peer
from souveraine.v1 import git_pb2 as pb
from souveraine.v1.git_pb2_grpc import GitStub
from souveraine.v1.memfs_pb2 import BlockRoom, GitChoices

_REMOTE_SECONDS = 630
_TRANSFER_SECONDS = 3600


class AgentGit:
    def __init__(self, memfs: Peer, agent_id: str) -> None:
        self._stub = memfs.stub(GitStub)
        self._agent_id = agent_id

    async def configure(self, choices: GitChoices) -> None:
        await self._stub.ConfigureGit(pb.ConfigureGitRequest(agent_id=self._agent_id, choices=choices))

    async def status(self) -> pb.GitStatus:
        return await self._stub.GetGitStatus(pb.GitRequest(agent_id=self._agent_id))

    async def commit_pending(self) -> pb.GitStatus:
        return await self._stub.CommitPending(pb.GitRequest(agent_id=self._agent_id))

    async def push(self) -> pb.GitStatus:
        return await self._stub.PushToRemote(pb.GitRequest(agent_id=self._agent_id), timeout=_REMOTE_SECONDS)

    async def pull(self, *, actor: Actor, prefer: str, block_room: BlockRoom | None) -> pb.GitStatus:
        request = pb.PullRequest(agent_id=self._agent_id, actor=actor, prefer=prefer, block_room=block_room)
        return await self._stub.PullFromRemote(request, timeout=_REMOTE_SECONDS)

    async def serve(
        self,
        body: AsyncIterator[bytes],
        *,
        actor: Actor,
        push: bool,
        advertise: bool,
        version_two: bool,
        gzip: bool,
        block_room: BlockRoom | None,
    ) -> AsyncIterator[bytes]:
        """Answers one request of git's smart protocol. A refusal comes before the first bytes."""

        async def pieces() -> AsyncIterator[pb.GitRequestPiece]:
            yield pb.GitRequestPiece(
                agent_id=self._agent_id,
                actor=actor,
                push=push,
                advertise=advertise,
                version_two=version_two,
                gzip=gzip,
                block_room=block_room,
            )
            async for data in body:
                yield pb.GitRequestPiece(data=data)

        async for piece in self._stub.ServeGit(pieces(), timeout=_TRANSFER_SECONDS):
            yield piece.data
