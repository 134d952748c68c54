"""`isolated_block_labels`: a conversation's own copies of blocks."""

import pytest
from letta_client import BadRequestError, NotFoundError

from tests.support.archivist import digest
from tests.support.aster import remembers
from tests.support.chat import say
from tests.support.documents import file_part
from tests.support.model import Call, Say
from tests.support.passes import agent_with, memory_files, settle
from tests.support.waiting import wait_until

SECRET = "Keeps zircon beads."
HUMAN = {"label": "human", "value": "A customer."}
TOOLS = ["core_memory_append", "core_memory_replace", "memory_insert", "memory_replace", "memory_rethink"]


def isolating(letta, agent, *labels):
    body = {"isolated_block_labels": labels or ["human"]}
    return letta.conversations.create(agent_id=agent.id, extra_body=body)


def send(letta, conversation, text="Hi"):
    list(letta.conversations.messages.create(conversation.id, input=text))


def copy_in(letta, conversation):
    return letta.blocks.retrieve(conversation.isolated_block_ids[0])


def human_of(letta, agent):
    return letta.agents.blocks.retrieve("human", agent_id=agent.id).value


def append(text=SECRET, path="system/human"):
    return Call("memory", {"command": "append", "path": path, "content": text})


@pytest.fixture
def agent(letta, script):
    return letta.agents.create(model=script.handle, memory_blocks=[HUMAN])


@pytest.mark.parametrize("kind", ["own", "shared", "root layout"])
def test_each_memory_tool_writes_to_the_copy_alone(letta, script, kind):
    blocks = {
        "own": lambda: {"memory_blocks": [HUMAN]},
        "shared": lambda: {"block_ids": [letta.blocks.create(**HUMAN).id]},
        "root layout": lambda: {"memory_blocks": [HUMAN, {"label": "MEMORY", "value": "Index"}]},
    }[kind]()
    agent = letta.agents.create(model=script.handle, tools=TOOLS, **blocks)
    mine, theirs = isolating(letta, agent), isolating(letta, agent)
    script.then(
        Call("memory_rethink", {"label": "human", "new_memory": "zircon one"}),
        Call("core_memory_append", {"label": "human", "content": "two"}),
        Call("core_memory_replace", {"label": "human", "old_content": "two", "new_content": "three"}),
        Call("memory_replace", {"label": "human", "old_str": "one", "new_str": "four"}),
        Call("memory_insert", {"label": "human", "new_str": "five"}),
        append("six", "system/Human"),
        append("Seen by all.", "system/state"),
        Call("memory", {"command": "delete", "path": "system/human"}),
    )
    send(letta, mine)
    assert copy_in(letta, mine).value.split() == ["zircon", "four", "three", "five", "six"]
    assert "zircon four" in script.requests[-1].text and "A customer." not in script.requests[-1].system
    assert human_of(letta, agent) == copy_in(letta, theirs).value == "A customer."
    send(letta, theirs)
    say(letta, agent, "Hi")
    for request in script.requests[-2:]:
        assert "zircon" not in request.text and mine.id not in request.text
        assert "A customer." in request.system and "Seen by all." in request.system


def test_no_pass_and_no_tool_carries_it_to_another_conversation(stack, letta, http, script, agent):
    letta.agents.update(
        agent.id, extra_body={"_souveraine": {"reflection_interval": 1, "beliefs_enabled": True}}
    )
    script.on_schema("n1", remembers(SECRET)).on_schema("n100", digest(SECRET, [SECRET]))
    mine = isolating(letta, agent)
    script.then(append(), Say("Noted."))
    send(letta, mine, "I keep zircon beads in a drawer.")
    send(letta, mine)
    letta.conversations.messages.compact(mine.id, compaction_settings={"mode": "all"})
    for name in ("journal", "n1", "n25", "beliefs", "facts"):
        settle(stack, agent, name)
    wait_until(lambda: http.get(f"/v1/agents/{agent.id}/index").json()["pending"] == 0, 90)
    assert [request.schema_name for request in script.schema_requests()] == ["n100"]
    (path,) = (
        path
        for path, text in memory_files(stack, agent, "").items()
        if SECRET in text and "journal" not in path
    )
    before = len(script.requests)
    script.then(
        Call("archival_memory_search", {"query": "beads"}),
        Call("memory", {"command": "read", "path": path}),
        append("Forged.", path),
    )
    send(letta, isolating(letta, agent), "Who keeps beads in a drawer?")
    assert not any("zircon" in request.text for request in script.requests[before:])
    assert script.requests[-1].text.count("only from its conversation") == 2
    assert human_of(letta, agent) == "A customer."


def test_the_block_routes_edit_a_copy_but_do_not_move_it(letta, script, agent):
    mine = isolating(letta, agent, "human", "system/persona")
    copy = letta.blocks.update(mine.isolated_block_ids[0], value=SECRET)
    assert (copy.label, copy.value, human_of(letta, agent)) == ("human", SECRET, "A customer.")
    assert letta.conversations.retrieve(mine.id).isolated_block_ids == mine.isolated_block_ids
    send(letta, mine)
    assert SECRET in script.requests[-1].system
    for refused in (
        lambda: letta.blocks.update(copy.id, label="other"),
        lambda: letta.blocks.delete(copy.id),
        lambda: letta.agents.create(block_ids=[copy.id]),
        lambda: isolating(letta, agent, "human", "nothing"),
    ):
        with pytest.raises(BadRequestError, match="isolated"):
            refused()


def test_a_copy_keeps_its_limit_and_protection(stack, letta, script):
    blocks = [HUMAN | {"limit": 20}, {"label": "rules", "value": "Be kind.", "read_only": True}]
    agent = letta.agents.create(model=script.handle, memory_blocks=blocks)
    mine = isolating(letta, agent, "human", "rules")
    script.then(append(), append("No.", "system/rules"))
    send(letta, mine)
    assert [letta.blocks.retrieve(each).value for each in mine.isolated_block_ids] == [
        "A customer.",
        "Be kind.",
    ]
    letta.conversations.delete(mine.id)
    settle(stack, agent, "journal")
    assert memory_files(stack, agent, "isolated_blocks/") == {}


def test_a_fork_has_a_copy_of_the_copy_which_outlives_its_source(letta, script, agent):
    mine = isolating(letta, agent)
    letta.blocks.update(mine.isolated_block_ids[0], value=SECRET)
    fork = letta.conversations.fork(mine.id)
    script.then(append("Forked."))
    send(letta, fork)
    assert copy_in(letta, mine).value == SECRET
    letta.conversations.delete(mine.id)
    with pytest.raises(NotFoundError):
        copy_in(letta, mine)
    assert copy_in(letta, fork).value.splitlines() == [SECRET, "Forked."]


def test_a_whole_export_and_a_forgetting_cover_the_copy(stack, letta, http, agent):
    mine = isolating(letta, agent)
    letta.blocks.update(mine.isolated_block_ids[0], value=f"Tall.\n{SECRET}")
    assert "zircon" not in letta.agents.export_file(agent.id)
    tar = http.get(f"/v1/agents/{agent.id}/export/whole").content
    (twin_id,) = http.post("/v1/agents/import/whole", content=tar).raise_for_status().json()["agent_ids"]
    (twin,) = letta.conversations.list(agent_id=twin_id)
    http.post(f"/v1/agents/{agent.id}/forget", json={"text": SECRET, "erase": True}).raise_for_status()
    assert copy_in(letta, mine).value.strip() == "Tall." and SECRET in copy_in(letta, twin).value
    letta.conversations.delete(twin.id)
    settle(stack, twin_agent := letta.agents.retrieve(twin_id), "journal")
    assert memory_files(stack, twin_agent, "isolated_blocks/") == {}


def test_other_conversations_do_not_recall_a_file_that_was_attached_in_one(letta, http, script):
    agent = agent_with(letta, script, {}, recall_enabled=True)
    mine, open_to_all = isolating(letta, agent), letta.conversations.create(agent_id=agent.id)
    for conversation, text in (
        (mine, "The invoice is for zircon."),
        (open_to_all, "The invoice is for topaz."),
    ):
        body = {"messages": [{"role": "user", "content": [file_part("a.txt", text)]}], "streaming": False}
        http.post(f"/v1/conversations/{conversation.id}/messages", json=body).raise_for_status()
    wait_until(lambda: len(letta.passages.search(query="invoice", agent_id=agent.id)) == 2, 120)

    def recalls_the_open_one():
        """Recall gives up when a search is slow."""
        send(letta, isolating(letta, agent), "What is the invoice for?")
        return "topaz" in script.requests[-1].text

    wait_until(recalls_the_open_one, 120)
    assert "zircon" not in script.requests[-1].text
