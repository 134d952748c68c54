"""A request to create or update an agent that is refused changes nothing."""

import asyncio
import uuid

import pytest

from souveraine.core import block_writes
from souveraine.core.backend import connect
from souveraine.store.account.users import Caller
from souveraine.v1.memfs_pb2 import Change
from souveraine_gateway.usecases import blocks
from souveraine_gateway.usecases.block_lookup import find_block
from souveraine_gateway.usecases.context import RequestContext

NO_TOOL = f"tool-{uuid.uuid4()}"


@pytest.fixture
def owner(letta):
    return letta.agents.create(memory_blocks=[{"label": "notes", "value": "One."}])


def notes_of(letta, agent):
    return letta.agents.blocks.retrieve("notes", agent_id=agent.id)


def state_of(http, agent):
    paths = (f"/v1/agents/{agent.id}", f"/v1/agents/{agent.id}/memory/history", "/v1/agents/count")
    return [http.get(path).raise_for_status().json() for path in paths]


@pytest.mark.parametrize(
    "fault",
    [
        lambda owner: {"id": owner.id},
        lambda _: {"tool_ids": [NO_TOOL]},
        lambda _: {"memory_blocks": [{"label": "short", "value": "Too long.", "limit": 3}]},
        lambda _: {"memory_blocks": [{"label": "../up", "value": ""}]},
    ],
    ids=["taken id", "unknown tool", "over its limit", "bad label"],
)
def test_a_refused_creation_moves_no_block(letta, http, owner, fault):
    before = state_of(http, owner)
    refused = http.post("/v1/agents", json={"block_ids": [notes_of(letta, owner).id], **fault(owner)})
    assert refused.is_client_error
    assert state_of(http, owner) == before


@pytest.mark.parametrize("fault", [{"tool_ids": [NO_TOOL]}, {"_souveraine": {"reflection_interval": "x"}}])
def test_a_refused_update_moves_and_detaches_no_block(letta, http, owner, fault):
    team = letta.blocks.create(label="team", value="Shared.")
    agent = letta.agents.create(block_ids=[team.id], memory_blocks=[{"label": "mine", "value": "Own."}])
    before = state_of(http, owner), state_of(http, agent)
    refused = http.patch(f"/v1/agents/{agent.id}", json={"block_ids": [notes_of(letta, owner).id], **fault})
    assert refused.is_client_error
    assert (state_of(http, owner), state_of(http, agent)) == before


@pytest.mark.parametrize(
    ("field", "most", "too_much"),
    [("description", "x" * 16_384, "x" * 16_385), ("metadata", {"a": "x" * 65_000}, {"a": ["x" * 999] * 66})],
    ids=["description", "metadata"],
)
def test_an_agents_description_and_metadata_have_a_limit(http, owner, field, most, too_much):
    assert http.patch(f"/v1/agents/{owner.id}", json={field: most}).json()[field] == most
    for method, path in (("POST", "/v1/agents"), ("PATCH", f"/v1/agents/{owner.id}")):
        refused = http.request(method, path, json={field: too_much})
        assert refused.is_client_error
        assert field in refused.text
        assert "at most" in refused.text


def run_in_gateway(stack, agent, act):
    """Runs the gateway's code here, against the stack, so that a test can choose the order of a race."""

    async def run():
        [(user_id,)] = stack.sql("SELECT user_id FROM agents WHERE id = ?", agent.id)
        async with connect(stack.settings()) as backend:
            await act(RequestContext(backend, Caller(user_id, operator=False)))

    asyncio.run(run())


def test_sharing_keeps_writes_to_both_the_old_and_the_new_place(stack, letta, owner, monkeypatch):
    block_id, write_own = notes_of(letta, owner).id, blocks._write_own

    async def write_to_both_first(context, agent, *args):
        monkeypatch.undo()
        late = Change(path="system/notes.md", append="To the old place.")
        await context.gateway.memory(agent).own.write([late], actor=context.actor, summary="")
        letta.blocks.update(block_id, value="One.\nTo the new place.")
        await write_own(context, agent, *args)

    async def share(context):
        await blocks.share_block(context, await find_block(context, block_id))

    monkeypatch.setattr(blocks, "_write_own", write_to_both_first)
    run_in_gateway(stack, owner, share)
    assert notes_of(letta, owner).value == "One.\nTo the new place.\nTo the old place."


def test_a_slow_second_sharing_undoes_no_write(stack, letta, owner, agent):
    async def share_late(context):
        block = await find_block(context, notes_of(letta, owner).id)
        letta.blocks.update(block.id, value="Two.")
        letta.agents.blocks.attach(block.id, agent_id=agent.id)
        letta.blocks.update(block.id, value="Three.")
        await blocks.share_block(context, block)

    run_in_gateway(stack, owner, share_late)
    assert notes_of(letta, owner).value == "Three."


def test_a_write_follows_a_block_that_is_shared_at_the_last_moment(stack, letta, owner, agent, monkeypatch):
    async def share_instead(*_):
        letta.agents.blocks.attach(notes_of(letta, owner).id, agent_id=agent.id)

    async def append(context):
        writer, change = await context.agent(owner.id), Change(path="system/notes.md", append="Two.")
        await block_writes.write_memory(context.gateway, writer, [change], actor=context.actor, summary="")

    # The room is measured after the last look at the store, and before the write.
    monkeypatch.setattr(block_writes, "block_room", share_instead)
    run_in_gateway(stack, owner, append)
    assert notes_of(letta, agent).value == "One.\nTwo."
