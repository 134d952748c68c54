import uuid

import letta_client
import pytest

from tests.support.git import Clone, url_of
from tests.support.model import Call, Say


def prompt_of(letta, script, agent):
    letta.agents.messages.create(agent.id, input="Hello")
    return script.requests[-1].system


def values(letta, agent):
    return {block.label: block.value for block in letta.agents.blocks.list(agent.id)}


def holders(letta, block):
    return [agent.id for agent in letta.blocks.agents.list(block.id)]


def test_every_edit_shows_in_every_holders_next_prompt(letta, script):
    block = letta.blocks.create(label="team", value="Ship on Monday.")
    one, two = (
        letta.agents.create(model=script.handle, block_ids=[block.id], tools=["memory_replace"])
        for _ in range(2)
    )
    assert "Ship on Monday." in prompt_of(letta, script, two)

    letta.blocks.update(block.id, value="Ship on Tuesday.")
    assert "Ship on Tuesday." in prompt_of(letta, script, two)
    letta.agents.blocks.update("team", agent_id=one.id, value="Ship on Wednesday.")
    assert "Ship on Wednesday." in prompt_of(letta, script, two)
    script.then(
        Call("memory", {"command": "append", "path": "system/team", "content": "Bring cake."}),
        Call("memory_replace", {"label": "team", "old_str": "Wednesday", "new_str": "Friday"}),
        Call("memory", {"command": "ls", "path": "system"}),
        Say("Done."),
    )
    letta.agents.messages.create(one.id, input="Update the plan")
    assert "system/team.md" in script.requests[-1].last
    assert "Ship on Friday.\nBring cake." in prompt_of(letta, script, two)

    letta.agents.blocks.update("human", agent_id=two.id, value="Likes tea.")
    assert all(text in prompt_of(letta, script, two) for text in ("Likes tea.", "Bring cake."))
    assert holders(letta, block) == [one.id, two.id]


def test_an_agent_cannot_delete_a_shared_block_or_edit_a_read_only_one(letta, script):
    rules = letta.blocks.create(label="rules", value="Be kind.", read_only=True)
    agent = letta.agents.create(model=script.handle, block_ids=[rules.id])
    script.then(
        Call("memory", {"command": "delete", "path": "system/rules"}),
        Call("memory", {"command": "write", "path": "system/rules", "content": "None."}),
    )
    letta.agents.messages.create(agent.id, input="Drop the rules")
    deleting, writing = script.requests[-1].texts("tool")
    assert "not deleted" in deleting
    assert "system/rules.md is read-only" in writing
    with pytest.raises(letta_client.PermissionDeniedError):
        letta.blocks.delete(rules.id)
    assert values(letta, agent)["rules"] == "Be kind."


def test_a_default_gives_way_and_anything_else_is_a_conflict(letta, script, agent):
    human, persona = (letta.blocks.create(label=label, value="Shared.") for label in ("human", "persona"))
    letta.agents.blocks.update("human", agent_id=agent.id, value="Mine.")
    letta.agents.blocks.attach(persona.id, agent_id=agent.id)
    with pytest.raises(letta_client.ConflictError, match="already has a block labelled human"):
        letta.agents.blocks.attach(human.id, agent_id=agent.id)
    with pytest.raises(letta_client.ConflictError, match="label human"):
        letta.agents.create(block_ids=[human.id], memory_blocks=[{"label": "human", "value": "Mine."}])
    assert values(letta, agent).items() >= {"human": "Mine.", "persona": "Shared."}.items()

    letta.agents.blocks.detach(persona.id, agent_id=agent.id)
    assert "persona" not in values(letta, agent)
    assert "Shared." not in prompt_of(letta, script, agent)


def test_an_own_block_keeps_its_id_when_shared_renamed_or_detached(letta, script, agent):
    notes = {
        "label": "draft",
        "value": "One\r\ntwo ",
        "limit": 99,
        "description": "Notes",
        "metadata": {"a": 1},
    }
    owner = letta.agents.create(model=script.handle, memory_blocks=[notes])
    block = letta.blocks.update(letta.agents.blocks.retrieve("draft", agent_id=owner.id).id, label="notes")
    assert letta.blocks.retrieve(block.id) == block
    assert holders(letta, block) == [owner.id]

    letta.agents.blocks.attach(block.id, agent_id=agent.id)
    assert [letta.agents.blocks.retrieve("notes", agent_id=a.id) for a in (owner, agent)] == [block, block]
    letta.agents.blocks.detach(block.id, agent_id=owner.id)
    assert holders(letta, block) == [agent.id]

    script.then(Call("memory", {"command": "write", "path": "system/notes", "content": "New."}))
    letta.agents.messages.create(owner.id, input="Start again")
    again = letta.agents.blocks.retrieve("notes", agent_id=owner.id)
    assert again.id != block.id
    letta.agents.blocks.detach(again.id, agent_id=owner.id)
    assert (letta.blocks.retrieve(again.id), letta.blocks.retrieve(block.id)) == (again, block)


def test_updating_block_ids_replaces_the_set_and_loses_nothing(letta, script):
    agent = letta.agents.create(model=script.handle, memory_blocks=[{"label": "human", "value": "Old."}])
    old, new = (
        letta.agents.blocks.retrieve("human", agent_id=agent.id),
        letta.blocks.create(label="human", value="New."),
    )
    with pytest.raises(letta_client.NotFoundError):
        letta.agents.update(agent.id, block_ids=[new.id, f"block-{uuid.uuid4()}"])
    assert values(letta, agent)["human"] == "Old."

    updated = letta.agents.update(agent.id, block_ids=[new.id])
    assert new in [letta.blocks.retrieve(block.id) for block in updated.blocks]
    assert "covenant/covenant" in values(letta, agent)
    assert letta.blocks.retrieve(old.id).value == "Old."


def test_renaming_and_deleting_reach_the_holders(letta, script):
    block = letta.blocks.create(label="plan", value="A plan.")
    agent = letta.agents.create(model=script.handle, block_ids=[block.id])
    assert "system/plan.md" in prompt_of(letta, script, agent)
    letta.blocks.update(block.id, label="scheme")
    assert "system/scheme.md" in prompt_of(letta, script, agent)
    letta.blocks.delete(block.id)
    assert "A plan." not in prompt_of(letta, script, agent)
    with pytest.raises(letta_client.NotFoundError):
        letta.blocks.retrieve(block.id)


def test_each_user_lists_only_their_own_and_can_delete_while_paging(stack, letta):
    as_other = {"X-Souveraine-User": f"user-{uuid.uuid4().hex[:8]}"}
    other = stack.letta(stack.secret, default_headers=as_other)
    foreign = letta.blocks.create(label="private", value="Not theirs.")
    shared = [other.blocks.create(label="list", value=str(number)).id for number in range(5)]
    agent = other.agents.create(block_ids=shared[:1], memory_blocks=[{"label": "list2", "value": "Own."}])

    listed = [block.id for block in other.blocks.list(limit=2, order="asc")]
    assert listed[:5] == shared
    assert listed == [block.id for block in other.blocks.list(limit=3)][::-1]
    assert stack.operator().get("/v1/blocks/count", headers=as_other).json() == len(set(listed))
    assert [block.value for block in other.blocks.list(label_search="LIST2")] == ["Own."]
    with pytest.raises(letta_client.NotFoundError):
        other.agents.blocks.attach(foreign.id, agent_id=agent.id)

    for block in other.blocks.list(limit=2, connected_to_agents_count_eq=[0]):
        other.blocks.delete(block.id)
    assert [block.id for block in other.blocks.list(label="list")] == shared[:1]


@pytest.mark.parametrize("label", ["covenant/covenant", "memory_filesystem", "../up", "two\nlines"])
def test_labels_that_no_shared_block_can_have(letta, label):
    with pytest.raises(letta_client.BadRequestError, match="label"):
        letta.blocks.create(label=label, value="x")


def test_no_push_or_restore_lands_where_a_shared_block_would_hide_it(stack, letta, http, agent, tmp_path):
    own = letta.agents.blocks.update("human", agent_id=agent.id, value="Old.")
    letta.agents.create(block_ids=[own.id])
    restored = http.post(f"/v1/agents/{agent.id}/memory/restore", json={"commit": "HEAD~1"}).json()
    assert (restored["changes"], restored["skipped"]) == ([], ["system/human.md"])

    clone = Clone.of(url_of(stack, agent.id), tmp_path / "clone")
    clone.commit({"system/human.md": "New."})
    assert "a shared block has the label human" in clone.attempt("push").stderr


@pytest.mark.parametrize("stored", [None, "Notes on block 48cd95ef 9f5c 4c1e 8a55 0123456789ab"])
def test_a_shared_block_is_never_described_by_its_id(letta, script, stored):
    block = letta.blocks.create(label="team2", value="x", description=stored)
    agent = letta.agents.create(model=script.handle, block_ids=[block.id])
    letta.agents.messages.create(agent.id, input="Hello")
    assert block.description is None
    assert "## system/team2.md\nx" in script.requests[-1].system
    assert "Notes on block" not in letta.agents.export_file(agent.id)
