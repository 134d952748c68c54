"""`Backend`: the store, the bus and the other services, as the gateway and the workers reach them."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager
from dataclasses import dataclass, field

from souveraine.core.memory.agent_memory import AgentMemory
from souveraine.core.memory.isolated_memory import IsolatedMemory
from souveraine.core.memory.repository import Repository, shared_repository
from souveraine.errors import Unavailable
from souveraine.runtime.bus import Bus
from souveraine.runtime.peers import Peers
from souveraine.settings import Settings
from souveraine.store import Store, open_store
from souveraine.store.account.users import any_key_created
from souveraine.store.agent.agents import Agent, get_agent
from souveraine.store.db.engine import sqlite_file

log = logging.getLogger(__name__)

_PEER_SECONDS = 0.5


@dataclass(frozen=True)
class Backend:
    settings: Settings
    store: Store
    bus: Bus
    peers: Peers
    client: str = field(default="", kw_only=True)
    """The outside program that the work is for. What it does with the agent's rights bears its name."""

    def memory(self, agent: Agent) -> AgentMemory:
        return (IsolatedMemory if agent.config.isolated_blocks else AgentMemory)(
            self.peers, agent, self.client
        )

    async def current_agent(self, agent: Agent) -> Agent:
        """The agent read again, with the isolated blocks that it had."""
        return (await self.store.read_small(get_agent, agent.id)).with_isolated(agent.config.isolated_blocks)

    async def current_memory(self, agent: Agent) -> AgentMemory:
        """As `memory`, after reading the agent again, since one of its blocks may have been shared."""
        return self.memory(await self.current_agent(agent))

    def shared_memory(self, user_id: str) -> Repository:
        return shared_repository(self.peers, user_id)

    async def require_store(self) -> None:
        await self.store.read(any_key_created)

    async def require_peers(self) -> None:
        if missing := await self.peers.unreachable(_PEER_SECONDS):
            raise Unavailable(f"waiting for {', '.join(missing)}")


@asynccontextmanager
async def connect(settings: Settings) -> AsyncIterator[Backend]:
    with ExitStack() as held:
        store = await wait_for_store(settings, held)
        async with Peers(settings.cluster) as peers, Bus(settings.cluster) as bus:
            yield Backend(settings, store, bus, peers)


async def wait_for_store(settings: Settings, held: ExitStack) -> Store:
    """Opens the store. It waits for PostgreSQL, which may start later, but not for an SQLite file."""
    while True:
        try:
            return held.enter_context(open_store(settings))
        except Unavailable as error:
            if sqlite_file(settings):
                raise
            log.warning("waiting for the store", extra={"reason": str(error)})
        await asyncio.sleep(1)
