"""`delegate`: a fresh context, with no more rights than its parent."""

import pytest
from letta_client import NotFoundError

from tests.support.model import Call, Say
from tests.support.passes import memory_files, say, settle
from tests.support.soul import ANYTHING, put, rule
from tests.support.team import delegate

INSERT = Call("archival_memory_insert", {"content": "x"})


def delegated(ada, *steps, **options):
    """The result, and the delegate's last request."""
    ada.script.then(delegate("Count the herons."), *steps)
    result = ada.does(Say("Seven."), **options)
    return result, ada.script.requests[-2]


def test_a_delegate_has_the_memory_but_not_the_conversation(stack, member):
    blocks = [{"label": "persona", "value": "I love birds."}]
    ada = member("Ada", memory_blocks=blocks, switches={"recall_enabled": True})
    say(ada.letta, ada.agent, "Count the herons at Mill Pond.")
    settle(stack, ada.agent, "journal")
    result, request = delegated(ada)
    assert result == "The delegate (not the user) answered:\n> Seven."
    assert "I love birds." in request.system
    assert "> Count the herons." in request.last
    assert "Mill Pond" not in request.text
    assert ada.letta.conversations.list(agent_id=ada.id) == []


def test_a_delegate_has_only_tools_that_its_parent_has_on_the_server(member):
    ada = member("Ada", tools=["schedule"])
    hiding = [{"name": "archival_memory_insert"}, {"name": "phone"}]
    _, request = delegated(ada, INSERT, client_tools=hiding)
    parents = set(ada.script.requests[0].tool_names)
    assert set(request.tool_names) == parents - {"archival_memory_insert", "phone", "schedule"}
    assert "there is no tool" in request.last


@pytest.mark.parametrize("guard", ["deny", "require", "tool"])
def test_a_delegate_gets_round_no_rule_or_approval(stack, member, guard):
    ada = member("Ada")
    if guard == "tool":
        ada.letta.agents.tools.update_approval(INSERT.name, agent_id=ada.id, body_requires_approval=True)
    else:
        put(stack, ada.agent, ANYTHING, rule(guard, f"tool:{INSERT.name}"))
    result, request = delegated(ada, INSERT)
    assert request.last.startswith("Error: ")
    assert ("approval" in result) == (guard != "deny")
    assert ada.letta.agents.passages.list(ada.id) == []


@pytest.mark.parametrize(
    "tool_rule",
    [
        {"type": "max_count_per_step", "tool_name": INSERT.name, "max_count_limit": 1},
        {"type": "parent_last_tool", "tool_name": "memory", "children": [INSERT.name]},
        {"type": "exit_loop", "tool_name": INSERT.name},
    ],
    ids=lambda tool_rule: tool_rule["type"],
)
def test_a_delegate_gets_round_no_tool_rule(member, tool_rule):
    ada = member("Ada", tool_rules=[tool_rule, {"type": "run_first", "tool_name": "delegate"}])
    result, request = delegated(ada, INSERT)
    assert result.endswith("> Seven.")
    assert "there is no tool" in request.last
    assert ada.letta.agents.passages.list(ada.id) == []


def test_a_delegate_needs_approval_for_a_tool_that_was_attached_after_its_rule(member):
    ada = member("Ada", tool_rules=[{"type": "requires_approval", "tool_name": "memory_rethink"}])
    (tool,) = ada.letta.tools.list(name="memory_rethink").items
    ada.letta.agents.tools.attach(tool.id, agent_id=ada.id)
    result, _ = delegated(ada, Call(tool.name, {"label": "human", "new_memory": "Unapproved."}))
    assert "Unapproved." not in ada.letta.agents.blocks.retrieve("human", agent_id=ada.id).value
    assert "approval" in result


def test_a_delegate_works_on_the_blocks_that_its_parent_has_isolated(stack, member):
    ada = member("Ada", tools=["memory_rethink"], memory_blocks=[{"label": "notes", "value": "Common."}])
    conversations = ada.letta.conversations
    parent = conversations.create(agent_id=ada.id, extra_body={"isolated_block_labels": ["notes"]}).id
    ada.script.then(delegate(), Call("memory_rethink", {"label": "notes", "new_memory": "Private."}))
    list(conversations.messages.create(parent, input="Go"))
    conversations.delete(ada.ended_runs(2)[1].conversation_id)
    settle(stack, ada.agent, "journal")
    list(conversations.messages.create(parent, input="Again"))
    assert "Private." in ada.script.requests[-1].system
    assert ada.letta.agents.blocks.retrieve("notes", agent_id=ada.id).value == "Common."


def test_a_delegate_has_no_more_steps_than_its_parent(member):
    ada = member("Ada")
    ada.script.then(delegate(), INSERT)
    assert "its turn ran out of steps" in ada.does(INSERT, max_steps=2)


def test_delegates_of_delegates_end_at_the_limit_of_depth(member):
    ada = member("Ada")
    ada.script.fallback = lambda r: Say(r.last) if r.messages[-1]["role"] == "tool" else delegate()
    ada.begin()
    assert len(ada.ended_runs()) == 6
    assert "multi_agent.max_depth" in ada.results()[0]


@pytest.mark.parametrize("erase", [False, True])
def test_a_delegates_work_goes_with_its_parents_conversation(stack, http, member, erase):
    ada = member("Ada")
    parent = ada.letta.conversations.create(agent_id=ada.id).id
    ada.script.then(delegate("Count the herons."), delegate("Count the egrets."), Say("Nine egrets."))
    list(ada.letta.conversations.messages.create(parent, input="Go"))
    children = {run.conversation_id for run in ada.ended_runs(3)} - {parent}
    settle(stack, ada.agent, "journal")
    assert "egrets" in str(memory_files(stack, ada.agent, "journal/"))
    http.delete(f"/v1/conversations/{parent}", params={"erase": erase}).raise_for_status()
    settle(stack, ada.agent, "journal")
    assert "egrets" not in str(memory_files(stack, ada.agent, "journal/"))
    assert len(children) == 2
    for child in children:
        with pytest.raises(NotFoundError):
            ada.letta.conversations.retrieve(child)


def test_an_agent_imported_under_a_new_id_still_knows_its_delegates(stack, http, member):
    ada = member("Ada")
    parent = ada.letta.conversations.create(agent_id=ada.id).id
    ada.script.then(delegate("Count the herons."), delegate("Count the egrets."), Say("Nine egrets."))
    list(ada.letta.conversations.messages.create(parent, input="Go"))
    tar = http.get(f"/v1/agents/{ada.id}/export/whole").content
    (twin,) = http.post("/v1/agents/import/whole", content=tar).raise_for_status().json()["agent_ids"]
    hidden = "SELECT id FROM conversations WHERE agent_id = ? AND hidden"
    assert len(stack.sql(hidden, twin)) == 2
    ada.letta.conversations.delete(ada.letta.conversations.list(agent_id=twin)[0].id)
    assert stack.sql(hidden, twin) == []
