"""The gRPC services that the gateway and the workers call."""

import asyncio

from souveraine.errors import Unavailable
from souveraine.runtime.rpc import Peer
from souveraine.settings.cluster import ClusterSettings
from souveraine.v1.bifrost_pb2_grpc import BifrostStub


class Peers:
    """The connections to bifrost and to every memfs shard."""

    def __init__(self, cluster: ClusterSettings) -> None:
        self._bifrost = Peer("bifrost", cluster.bifrost_address, cluster)
        self._shards = [Peer("memfs", address, cluster) for address in cluster.memfs_addresses]
        self.bifrost = BifrostStub(self._bifrost.channel)

    def shard(self, number: int) -> Peer:
        """The connection to one memfs shard."""
        if number >= len(self._shards):
            raise Unavailable(f"this agent lives on memfs shard {number}; add it to cluster.memfs_addresses")
        return self._shards[number]

    async def unreachable(self, timeout: float) -> list[str]:
        named = [("bifrost", self._bifrost), *(("memfs", shard) for shard in self._shards)]
        answers = await asyncio.gather(*(peer.reachable(timeout) for _, peer in named))
        return [name for (name, _), reachable in zip(named, answers, strict=True) if not reachable]

    async def __aenter__(self) -> "Peers":
        return self

    async def __aexit__(self, *_: object) -> None:
        for peer in (self._bifrost, *self._shards):
            await peer.close()
