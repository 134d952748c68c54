import json
from itertools import pairwise

import letta_client
import pytest

from souveraine.store.conversation.conversations import Conversation
from souveraine.v1.messages_pb2 import ROLE_TOOL
from souveraine_gateway.schemas.listed_messages import ListedMessage, regrouped
from souveraine_gateway.usecases.transfer.transcripts import transcript_of
from tests.support.agent_files import blocks, history, story, tool_schemas
from tests.support.letta_server import DATE, KEY, OldLetta, exchange, new, talk
from tests.support.model import Call, Say


@pytest.fixture
def old():
    with OldLetta() as server:
        yield server


def migrate(stack, url, *flags, code=0):
    done = stack.cli("migrate", "--from-letta", url, "--letta-key", KEY, "--json", *flags)
    assert done.returncode == code, done.stderr
    return json.loads(done.stdout)


def spoken(messages):
    return [
        m.content
        for m in messages
        if m.message_type in ("user_message", "assistant_message", "system_message")
    ]


def dialogue(numbers):
    return [f"{word} {number}" for number in numbers for word in ("Question", "Answer")]


def test_an_old_server_is_copied_once_however_often_it_is_interrupted(stack, letta, script, old):
    team, loose = new("block", label="team", value="Ship it."), new("block", label="loose", value=old.url)
    passages = [
        new("passage", text=f"Fact {n}", tags=["old"], created_at=DATE, embedding=[0.5]) for n in range(250)
    ]
    tools = [new("tool", name="memory_insert", tool_type="letta_sleeptime_core")]
    ani = old.add_agent(
        "ani", [team, new("block", label="human", value="Sam")], talk(range(60)), passages, tools
    )
    bo = old.add_agent("bo", [team])
    side = old.add_conversation(ani, "On the side", talk([100, 101]))
    old.blocks.append(loose)

    report = migrate(stack, old.url, "--dry-run")
    assert [(a["name"], a["conversations"], a["passages"]) for a in report["agents"]] == [
        ("ani", 2, 250),
        ("bo", 1, 0),
    ]
    assert all(named in " ".join(report["notes"]) for named in ("gpt-4o-mini is not configured", "secrets"))
    with pytest.raises(letta_client.NotFoundError):
        letta.agents.retrieve(ani["id"])

    old.broken = "archival-memory"
    assert "ani: An unknown error" in migrate(stack, old.url, "--model", script.handle, code=1)["errors"][0]
    old.broken = None
    old.held[ani["id"], "messages"] += exchange(60)
    ani["message_ids"] += [message[0]["id"] for message in old.held[ani["id"], "messages"][-5:]]
    for _ in range(2):
        assert not any(agent["new"] for agent in migrate(stack, old.url)["agents"])

    assert spoken(letta.agents.messages.list(ani["id"], order="asc")) == dialogue(range(61))
    assert spoken(letta.conversations.messages.list(side["id"], order="asc")) == dialogue([100, 101])
    assert [c.summary for c in letta.conversations.list(agent_id=ani["id"])] == ["On the side"]
    assert {p.id: p.text for p in letta.agents.passages.list(ani["id"], limit=1000)} == {
        p["id"]: p["text"] for p in passages
    }
    held = letta.agents.blocks.retrieve("team", agent_id=ani["id"])
    assert [agent.id for agent in letta.blocks.agents.list(held.id)] == [ani["id"], bo["id"]]
    assert len(list(letta.blocks.list(value_search=old.url))) == 1
    assert (letta.agents.retrieve(ani["id"]).tags, list(tool_schemas(letta, ani["id"]))) == (
        ["old"],
        ["memory_insert"],
    )
    letta.agents.messages.create(ani["id"], input="Hello")
    assert script.requests[-1].texts("tool") == ["Result 59", "Result 60"]


def test_a_server_that_begins_with_the_newest_page_and_a_copy_that_was_deleted(stack, letta, old):
    old.knows_order = False
    agent = old.add_agent("older", [], talk(range(50)))
    migrate(stack, old.url)
    letta.agents.delete(agent["id"])
    (again,) = migrate(stack, old.url)["agents"]
    assert again["id"] != agent["id"]
    assert spoken(letta.agents.messages.list(again["id"], order="asc")) == dialogue(range(50))


def test_a_wrong_key_is_one_line(stack, old):
    done = stack.cli("migrate", "--from-letta", old.url, "--letta-key", "wrong")
    assert (done.returncode, done.stderr) == (1, "souveraine: Unauthorized\n")


def test_from_another_souveraine(stack, letta, other_stack, script):
    source = other_stack.letta()
    team = source.blocks.create(label="team", value="Ship it.")
    one, two = (source.agents.create(model=script.handle, block_ids=[team.id]) for _ in range(2))
    script.then(
        Call("memory", {"command": "append", "path": "system/human", "content": "Sam"}), Say("Noted.")
    )
    source.agents.messages.create(one.id, input="I am Sam")
    side = source.conversations.create(agent_id=one.id)
    list(source.conversations.messages.create(side.id, input="Aside"))
    source.agents.passages.create(one.id, text="The cat is Miso.", tags=["pets"])
    library = source.archives.create(name="library")
    source.archives.passages.create(library.id, text="Bees dance.", metadata={"page": 3})
    for agent in (one, two):
        source.agents.archives.attach(library.id, agent_id=agent.id)
    before = history(source, one.id)

    migrate(stack, other_stack.url)
    migrate(other_stack, other_stack.url)
    assert history(letta, one.id) == history(source, one.id) == before
    assert blocks(letta, one.id) == blocks(source, one.id)
    assert tool_schemas(letta, one.id) == tool_schemas(source, one.id)
    assert story(letta.conversations.messages.list(side.id)) == story(
        source.conversations.messages.list(side.id)
    )
    assert letta.agents.passages.list(one.id) == source.agents.passages.list(one.id)
    letta.archives.passages.create(library.id, text="Ants march.")
    assert [p.text for p in letta.agents.passages.list(two.id)] == ["Bees dance.", "Ants march."]
    letta.agents.blocks.update("team", agent_id=one.id, value="Wait.")
    assert blocks(letta, two.id)["team"]["value"] == "Wait."


def read(listed):
    entries = regrouped([ListedMessage.model_validate(piece) for piece in listed])
    return transcript_of(Conversation("conv", "agent"), entries, None, packed=True).messages


def test_lettas_recorded_lists_pair_up(shared_dir):
    for name in ("agent_messages_list", "client_tool_5_messages_list"):
        messages = read(
            json.loads((shared_dir / f"reference/letta-wire/{name}.json").read_text())["response"]["json"]
        )
        pairs = [(reply, result) for reply, result in pairwise(messages) if result.role == ROLE_TOOL]
        assert pairs
        assert all((r.step_id, r.tool_calls[0].id) == (t.step_id, t.tool_call_id) for r, t in pairs)
