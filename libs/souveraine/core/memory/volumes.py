"""The client of a memfs shard's volume as a whole, for backups, restores and health checks."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Iterable
from typing import Any, Protocol, Self, cast

from souveraine.runtime.rpc import Peer
from souveraine.v1 import volumes_pb2 as pb
from souveraine.v1.memfs_pb2 import GitChoices, Repository
from souveraine.v1.volumes_pb2_grpc import VolumesStub


class _Service(Protocol):
    def Survey(
        self, request: pb.SurveyRequest, /, *args: Any, **kwargs: Any
    ) -> Awaitable[pb.VolumeState]: ...
    def Snapshot(self, requests: AsyncIterator[pb.ResumeWrites], /) -> AsyncIterator[pb.VolumePiece]: ...
    def Replace(self, pieces: AsyncIterator[pb.VolumePiece], /) -> AsyncGenerator[pb.VolumeState]: ...
    def Examine(self, request: pb.SurveyRequest, /) -> AsyncIterator[pb.OwnerState]: ...
    def Repair(self, request: pb.RepairRequest, /) -> AsyncIterator[pb.Repairs]: ...


class VolumeClient:
    """Calls the `Volumes` service: a running shard's over gRPC, or memfs's own class in this process."""

    def __init__(self, service: _Service) -> None:
        self.service = service

    @classmethod
    def remote(cls, shard: Peer) -> Self:
        return cls(cast(_Service, shard.stub(VolumesStub)))

    async def survey(self, **options: float) -> pb.VolumeState:
        """Counts the owners and the free space. A remote call also takes `timeout`."""
        return await self.service.Survey(pb.SurveyRequest(), **options)

    def snapshot(self, resume: asyncio.Event) -> AsyncIterator[pb.VolumePiece]:
        """Yields an empty piece once writes are paused, another after `resume` is set, and then the files."""

        async def requests() -> AsyncIterator[pb.ResumeWrites]:
            await resume.wait()
            yield pb.ResumeWrites()

        return self.service.Snapshot(requests())

    def replace(
        self, pieces: Iterable[pb.VolumePiece], commit: asyncio.Event
    ) -> AsyncGenerator[pb.VolumeState]:
        """Yields once the files are staged, and again when, after `commit` is set, they are in place."""

        async def requests() -> AsyncIterator[pb.VolumePiece]:
            for piece in pieces:
                yield piece
            yield pb.VolumePiece()
            await commit.wait()
            yield pb.VolumePiece()

        return self.service.Replace(requests())

    def examine(self) -> AsyncIterator[pb.OwnerState]:
        """Reads every file, and yields the state of each owner."""
        return self.service.Examine(pb.SurveyRequest())

    async def repair(self, repository: Repository, git: GitChoices) -> pb.Repairs:
        [repairs] = [
            one async for one in self.service.Repair(pb.RepairRequest(repository=repository, git=git))
        ]
        return repairs
