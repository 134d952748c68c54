"""Finishes creating an agent. That spans the store and memfs, so any process can finish what one began."""

from souveraine.core.backend import Backend
from souveraine.core.memory import shards
from souveraine.errors import Conflict, Forbidden, Invalid, NotFound, TooLarge
from souveraine.store.agent import agents
from souveraine.v1.memfs_pb2 import CreateAgentRequest


async def finish_creation(backend: Backend, shard: int, request: CreateAgentRequest) -> None:
    try:
        identity = await shards.create_agent(backend.peers.shard(shard), request)
    except (Invalid, TooLarge, Conflict, Forbidden, NotFound):
        await backend.store.write(agents.remove_agent, request.agent_id)
        raise
    await backend.store.write(agents.finish_creation, request.agent_id, identity.public_key)
