from typing import Annotated

from fastapi import Query

from souveraine.core.labels import shown_label
from souveraine.errors import NotFound
from souveraine.store.agent import shared_blocks
from souveraine.store.agent.agents import Agent
from souveraine_gateway import block_changes
from souveraine_gateway.agent_state import agent_blocks, agent_state, listed_state
from souveraine_gateway.block_lookup import Block, blocks_of, each_block, find_block, page_of_blocks
from souveraine_gateway.context import OwnedAgent, Visit, Visiting, new_router
from souveraine_gateway.wire.blocks import BlockQuery, BlockUpdate, NewBlock
from souveraine_gateway.wire.common import Json, OrderedPaging

router = new_router("blocks")


@router.get("/blocks")
async def list_blocks(visit: Visiting, query: Annotated[BlockQuery, Query()]) -> list[Json]:
    holders = await visit.gateway.store.read(shared_blocks.holders, visit.caller.user_id)

    def wanted(block: Block) -> bool:
        return query.matches(block.json(), 1 if isinstance(block.home, Agent) else len(holders[block.id]))

    return [block.json() for block in await page_of_blocks(visit, query.page(), wanted)]


@router.get("/blocks/count")
async def count_blocks(visit: Visiting) -> int:
    return sum([1 async for _ in each_block(visit)])


@router.post("/blocks")
async def create_block(visit: Visiting, body: NewBlock) -> Json:
    return (await block_changes.create_block(visit, body)).json()


@router.get("/blocks/{block_id}")
async def retrieve_block(visit: Visiting, block_id: str) -> Json:
    return (await find_block(visit, block_id)).json()


@router.patch("/blocks/{block_id}")
async def update_block(visit: Visiting, block_id: str, body: BlockUpdate) -> Json:
    return (await block_changes.update_block(visit, await find_block(visit, block_id), body)).json()


@router.delete("/blocks/{block_id}")
async def delete_block(visit: Visiting, block_id: str) -> Json:
    await block_changes.delete_block(visit, await find_block(visit, block_id))
    return {"id": block_id, "deleted": True}


@router.get("/blocks/{block_id}/agents")
async def list_block_holders(
    visit: Visiting, block_id: str, paging: Annotated[OrderedPaging, Query()]
) -> list[Json]:
    home = (await find_block(visit, block_id)).home
    if isinstance(home, Agent):
        ids = [home.id]
    else:
        ids = (await visit.gateway.store.read(shared_blocks.holders, home.user_id))[block_id]
    page = paging.of([{"id": agent_id} for agent_id in ids])
    states = [await listed_state(visit.gateway, await visit.agent(holder["id"])) for holder in page]
    return [state for state in states if state]


@router.patch("/agents/{agent_id}/core-memory/blocks/attach/{block_id}")
async def attach_block(visit: Visiting, agent: OwnedAgent, block_id: str) -> Json:
    await block_changes.attach_block(visit, agent, await find_block(visit, block_id))
    return await agent_state(visit.gateway, await visit.agent(agent.id))


@router.patch("/agents/{agent_id}/core-memory/blocks/detach/{block_id}")
async def detach_block(visit: Visiting, agent: OwnedAgent, block_id: str) -> Json:
    await block_changes.detach_block(visit, agent, block_id)
    return await agent_state(visit.gateway, await visit.agent(agent.id))


@router.get("/agents/{agent_id}/core-memory/blocks")
async def list_agent_blocks(
    visit: Visiting, agent: OwnedAgent, paging: Annotated[OrderedPaging, Query()]
) -> list[Json]:
    return paging.of(await agent_blocks(visit.gateway, agent))


@router.get("/agents/{agent_id}/core-memory/blocks/{label:path}")
async def retrieve_agent_block(visit: Visiting, agent: OwnedAgent, label: str) -> Json:
    return (await _labelled(visit, agent, label)).json()


@router.patch("/agents/{agent_id}/core-memory/blocks/{label:path}")
async def update_agent_block(visit: Visiting, agent: OwnedAgent, label: str, body: BlockUpdate) -> Json:
    return (await block_changes.update_block(visit, await _labelled(visit, agent, label), body)).json()


async def _labelled(visit: Visit, agent: Agent, label: str) -> Block:
    held = await blocks_of(visit, agent)
    blocks = {block.label: block for block in held}
    blocks |= {shown_label(block.label, block.file): block for block in held}
    if block := blocks.get(label) or blocks.get(label.removeprefix("system/")):
        return block
    raise NotFound(f"Block {label} not found for agent {agent.id}")
