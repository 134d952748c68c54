"""Adding, listing and deleting passages, which are kept in an agent's own memory or in archives."""

from collections.abc import Sequence
from contextlib import suppress

from souveraine.core.memory.passage_store import PassageStore, merged_page, saving_store
from souveraine.errors import NotFound
from souveraine.store.agent.agents import Agent
from souveraine.store.db.paging import Page
from souveraine.v1 import memfs_pb2 as pb
from souveraine_gateway.usecases.context import RequestContext


def archive_store(context: RequestContext, archive_id: str) -> PassageStore:
    return PassageStore(context.shared_memory, context.actor, archive_id)


def own_store(context: RequestContext, agent: Agent) -> PassageStore:
    return PassageStore(context.gateway.memory(agent), context.actor)


async def delete_passage(context: RequestContext, agent: Agent, passage_id: str) -> None:
    """Deletes it from the agent's memory, or from whichever of its archives holds it."""
    for store in _all_stores(context, agent):
        with suppress(NotFound):
            return await store.delete(passage_id)
    raise NotFound(f"there is no passage {passage_id}")


async def list_passages(
    context: RequestContext, agent: Agent, page: Page, containing: str
) -> list[pb.Passage]:
    """One page of the agent's own passages and its archives'."""
    return await merged_page(_all_stores(context, agent), page, containing)


async def add_passages(
    context: RequestContext, agent: Agent, new: Sequence[pb.Passage]
) -> Sequence[pb.Passage]:
    return await saving_store(context.gateway.memory(agent), agent, context.actor).add(new)


def _all_stores(context: RequestContext, agent: Agent) -> list[PassageStore]:
    return [
        own_store(context, agent),
        *(archive_store(context, archive_id) for archive_id in agent.config.archives),
    ]
