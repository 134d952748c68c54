"""Everything that the gateway and the workers connect to."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, cast

from souveraine.bus import Bus
from souveraine.errors import Unavailable
from souveraine.peers import Peers
from souveraine.settings import Settings
from souveraine.sharing import MemoryWithSharedBlocks
from souveraine.store import Store, open_store
from souveraine.store.agents import Agent
from souveraine.store.users import any_key_created

if TYPE_CHECKING:
    from souveraine.v1.memfs_pb2_grpc import MemfsAsyncStub

_PEER_SECONDS = 0.5


@dataclass(frozen=True)
class Backend:
    settings: Settings
    store: Store
    bus: Bus
    peers: Peers

    def memfs(self, agent: Agent) -> "MemfsAsyncStub":
        if agent.config.shared_blocks:
            return cast("MemfsAsyncStub", MemoryWithSharedBlocks(self.peers, agent))
        return self.peers.memfs(agent.shard)

    async def require_store(self) -> None:
        await self.store.read(any_key_created)

    async def require_peers(self) -> None:
        if missing := await self.peers.unreachable(_PEER_SECONDS):
            raise Unavailable(f"waiting for {', '.join(missing)}")


@asynccontextmanager
async def connect(settings: Settings) -> AsyncIterator[Backend]:
    with open_store(settings) as store:
        async with Peers(settings.cluster) as peers, Bus(settings.cluster) as bus:
            yield Backend(settings, store, bus, peers)
