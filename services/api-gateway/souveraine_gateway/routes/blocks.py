from typing import Annotated

from fastapi import Query

from souveraine.blocks import MANDATE_LABEL, MANDATE_PATH, TREE_LABEL, path_of
from souveraine.errors import Forbidden, Invalid, NotFound
from souveraine.ids import new_id
from souveraine.store.agents import Agent
from souveraine.v1.memfs_pb2 import Change, File, WriteRequest
from souveraine_gateway.agent_state import agent_blocks, block_files
from souveraine_gateway.context import OwnedAgent, Visit, Visiting, new_router
from souveraine_gateway.wire.blocks import BlockUpdate, block_id, block_json
from souveraine_gateway.wire.common import Json, OrderedPaging

router = new_router("blocks")


@router.get("/agents/{agent_id}/core-memory/blocks")
async def list_blocks(
    visit: Visiting, agent: OwnedAgent, paging: Annotated[OrderedPaging, Query()]
) -> list[Json]:
    return paging.of(await agent_blocks(visit.gateway, agent))


@router.get("/agents/{agent_id}/core-memory/blocks/{label:path}")
async def retrieve_block(visit: Visiting, agent: OwnedAgent, label: str) -> Json:
    label, file = await _find(visit, agent, label)
    return block_json(block_id(agent.id, label), label, file)


@router.patch("/agents/{agent_id}/core-memory/blocks/{label:path}")
async def update_block(visit: Visiting, agent: OwnedAgent, label: str, body: BlockUpdate) -> Json:
    label, file = await _find(visit, agent, label)
    new_label = (body.label or label).removeprefix("system/")
    if TREE_LABEL in (label, new_label):
        raise Forbidden(f"{TREE_LABEL} is read-only: it shows the files that exist")
    if new_label != label and MANDATE_LABEL in (label, new_label):
        raise Invalid(f"{MANDATE_LABEL} is Aster's mandate: no block can be renamed from or to it")
    is_mandate = (label, file.path) == (MANDATE_LABEL, MANDATE_PATH)
    changes = [Change(path=file.path, frontmatter=body.frontmatter())]
    if body.value is not None:
        changes[0].write = body.value
    if new_label != label:
        changes.append(Change(path=file.path, move_to=path_of(new_label)))
    request = WriteRequest(
        repository=agent.subconscious if is_mandate else agent.memory,
        operation_id=new_id("edit"),
        actor=visit.actor,
        summary=f"Update block {label}",
        changes=changes,
    )
    await visit.gateway.memfs(agent).Write(request)
    return await retrieve_block(visit, agent, new_label)


async def _find(visit: Visit, agent: Agent, label: str) -> tuple[str, File]:
    files = await block_files(visit.gateway, agent)
    for spelling in (label, label.removeprefix("system/")):
        if spelling in files:
            return spelling, files[spelling]
    raise NotFound(f"Block {label} not found for agent {agent.id}")
