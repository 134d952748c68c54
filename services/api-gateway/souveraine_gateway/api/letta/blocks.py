"""Routes for memory blocks, by id and by an agent's label."""

from typing import Annotated

from fastapi import Query

from souveraine_gateway.http.dependencies import Context, ListPaging, OwnedAgent
from souveraine_gateway.http.routing import new_router
from souveraine_gateway.schemas.blocks import BlockQuery, BlockUpdate, NewBlock
from souveraine_gateway.schemas.common import Json
from souveraine_gateway.usecases import block_lookup, blocks
from souveraine_gateway.usecases.agent_state import agent_blocks, agent_state, listed_states
from souveraine_gateway.usecases.block_lookup import (
    find_block,
    find_labelled_block,
    holder_ids,
)

router = new_router("blocks")


@router.get("/blocks")
async def list_blocks(context: Context, query: Annotated[BlockQuery, Query()]) -> list[Json]:
    return [block.json() for block in await block_lookup.list_blocks(context, context.in_project(query))]


@router.get("/blocks/count")
async def count_blocks(context: Context, query: Annotated[BlockQuery, Query()]) -> int:
    return await block_lookup.count_blocks(context, context.in_project(query))


@router.post("/blocks")
async def create_block(context: Context, body: NewBlock) -> Json:
    return (await blocks.create_block(context, context.in_project(body))).json()


@router.get("/blocks/{block_id}")
async def retrieve_block(context: Context, block_id: str) -> Json:
    return (await find_block(context, block_id)).json()


@router.patch("/blocks/{block_id}")
async def update_block(context: Context, block_id: str, body: BlockUpdate) -> Json:
    return (await blocks.update_block(context, await find_block(context, block_id), body)).json()


@router.delete("/blocks/{block_id}")
async def delete_block(context: Context, block_id: str) -> Json:
    await blocks.delete_block(context, await find_block(context, block_id))
    return {"id": block_id, "deleted": True}


@router.get("/blocks/{block_id}/agents")
async def list_block_holders(context: Context, block_id: str, paging: ListPaging) -> list[Json]:
    ids = await holder_ids(context, block_id)
    page = paging.of([{"id": agent_id} for agent_id in ids])
    return await listed_states(context, [await context.agent(holder["id"]) for holder in page])


@router.patch("/agents/{agent_id}/core-memory/blocks/attach/{block_id}")
async def attach_block(context: Context, agent: OwnedAgent, block_id: str) -> Json:
    await blocks.attach_block(context, agent, await find_block(context, block_id))
    return await agent_state(context, await context.agent(agent.id))


@router.patch("/agents/{agent_id}/core-memory/blocks/detach/{block_id}")
async def detach_block(context: Context, agent: OwnedAgent, block_id: str) -> Json:
    await blocks.detach_block(context, agent, block_id)
    return await agent_state(context, await context.agent(agent.id))


@router.get("/agents/{agent_id}/core-memory/blocks")
async def list_agent_blocks(context: Context, agent: OwnedAgent, paging: ListPaging) -> list[Json]:
    return paging.of(await agent_blocks(context, agent))


@router.get("/agents/{agent_id}/core-memory/blocks/{label:path}")
async def retrieve_agent_block(context: Context, agent: OwnedAgent, label: str) -> Json:
    return (await find_labelled_block(context, agent, label)).json()


@router.patch("/agents/{agent_id}/core-memory/blocks/{label:path}")
async def update_agent_block(context: Context, agent: OwnedAgent, label: str, body: BlockUpdate) -> Json:
    return (await blocks.update_block(context, await find_labelled_block(context, agent, label), body)).json()
