import pytest
from letta_client import BadRequestError, NotFoundError, PermissionDeniedError

from tests.support.chat import say
from tests.support.model import Call, Calls


def results(letta, agent, script, *calls):
    script.then(Calls([Call("memory", arguments) for arguments in calls]))
    messages = letta.agents.messages.create(agent.id, input="Go").messages
    made = next(m.tool_calls for m in messages if m.message_type == "tool_call_message")
    returned = {m.tool_call_id: m for m in messages if m.message_type == "tool_return_message"}
    return [returned[call.tool_call_id] for call in made]


def test_a_block_edit_shows_in_the_very_next_prompt(letta, agent, script):
    for value in ("Lives in Lyon.", "Lives in Oslo."):
        assert letta.agents.blocks.update("human", agent_id=agent.id, value=value).value == value
        say(letta, agent, "Hi")
        assert value in script.requests[-1].system
    assert "Lyon" not in script.requests[-1].system


def test_the_prompt_is_small_and_each_one_extends_the_last(letta, agent, script):
    say(letta, agent, "One")
    say(letta, agent, "Two")
    first, second = script.requests
    assert first.tokens < 1500
    assert second.messages[: len(first.messages)] == first.messages


def test_the_prompt_has_identity_covenant_human_state_then_the_rest(letta, script):
    order = ["identity/core", "covenant/care", "human/family", "state", "apples"]
    blocks = [{"label": label, "value": f"<{label}>"} for label in sorted(order)]
    say(letta, letta.agents.create(model=script.handle, memory_blocks=blocks), "Hi")
    system = script.requests[0].system
    assert sorted(order, key=lambda label: system.index(f"<{label}>")) == order


def test_blocks_nest_page_and_keep_their_limit(letta, script):
    blocks = [{"label": "projects/garden", "value": "Beans", "limit": 10, "description": "Plans"}]
    agent = letta.agents.create(model=script.handle, memory_blocks=blocks)
    block = letta.agents.blocks.retrieve("projects/garden", agent_id=agent.id)
    assert (block.value, block.limit, block.description) == ("Beans", 10, "Plans")
    assert [b.id for b in letta.agents.blocks.list(agent.id, limit=2)] == [b.id for b in agent.blocks]
    with pytest.raises(BadRequestError, match="limit"):
        letta.agents.blocks.update("projects/garden", agent_id=agent.id, value="Beans and potatoes")
    renamed = letta.agents.blocks.update("projects/garden", agent_id=agent.id, label="garden")
    assert (renamed.label, renamed.value) == ("garden", "Beans")
    with pytest.raises(NotFoundError):
        letta.agents.blocks.retrieve("projects/garden", agent_id=agent.id)


def test_protected_files_refuse_tools_and_ordinary_keys(letta, stack, script):
    blocks = [{"label": "rules", "value": "Be kind.", "read_only": True}]
    agent = letta.agents.create(model=script.handle, memory_blocks=blocks)
    attempts = [
        {"command": "write", "path": p, "content": "x"} for p in ("system/rules", "system/covenant/new")
    ]
    assert [result.status for result in results(letta, agent, script, *attempts)] == ["error", "error"]
    with pytest.raises(PermissionDeniedError):
        letta.agents.blocks.update("rules", agent_id=agent.id, value="x", read_only=False)
    url = f"/v1/agents/{agent.id}/core-memory/blocks/rules"
    assert stack.operator().patch(url, json={"value": "Be fair."}).json()["value"] == "Be fair."


def test_the_memory_tool_does_its_commands_in_the_order_given(letta, agent, script):
    *changes, read, listed, status, missing, outside, malformed = results(
        letta,
        agent,
        script,
        {"command": "write", "path": "notes/plan", "content": "one"},
        {"command": "append", "path": "notes/plan.md", "content": "two"},
        {"command": "replace", "path": "/notes/plan", "old": "one", "new": "three"},
        {"command": "delete", "path": "system/state"},
        {"command": "init"},
        {"command": "read", "path": "notes/plan"},
        {"command": "ls", "path": "system/"},
        {"command": "status"},
        {"command": "read", "path": "notes/other"},
        {"command": "write", "path": "../escape", "content": "x"},
        '{"command": "re',
    )
    assert {change.status for change in changes} == {"success"}
    assert read.tool_return.split() == ["three", "two"]
    assert "system/state.md" in listed.tool_return
    assert "commit" in status.tool_return
    assert [result.status for result in (missing, outside, malformed)] == ["error"] * 3
    assert "notes/plan.md" in letta.agents.blocks.retrieve("memory_filesystem", agent_id=agent.id).value


def test_a_tools_edit_shows_in_the_same_turns_next_step(letta, agent, script):
    results(letta, agent, script, {"command": "append", "path": "system/persona", "content": "Likes cats."})
    assert "Likes cats." in script.requests[-1].system
    letta.agents.blocks.update("human", agent_id=agent.id, value="Has a cat.")
    results(letta, agent, script, {"command": "write", "path": "system/human", "content": "Has a dog."})
    assert "Has a dog." in script.requests[-1].system
    assert "Has a cat." not in script.requests[-1].system


def test_passages(letta, agent):
    made = [letta.agents.passages.create(agent.id, text=f"Fact {n}", tags=["t"])[0] for n in range(3)]
    assert [p.text for p in letta.agents.passages.list(agent.id)] == ["Fact 0", "Fact 1", "Fact 2"]
    assert [p.id for p in letta.agents.passages.list(agent.id, after=made[0].id, limit=1)] == [made[1].id]
    assert [p.tags for p in letta.agents.passages.list(agent.id, search="fact 2")] == [["t"]]
    letta.agents.passages.delete(made[1].id, agent_id=agent.id)
    assert [p.text for p in letta.agents.passages.list(agent.id, ascending=False)] == ["Fact 2", "Fact 0"]
    with pytest.raises(NotFoundError):
        letta.agents.passages.delete(made[1].id, agent_id=agent.id)
