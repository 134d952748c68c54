"""Blocks are in every prompt, so no writer may fill the window with them."""

from contextlib import suppress

import pytest
from letta_client import BadRequestError

from tests.support.aster import AsterState, remembers
from tests.support.git import Clone, url_of
from tests.support.model import Call, Gate, Say
from tests.support.sensorium import EventListener

NOTE = "word " * 60
TOO_MUCH = "word " * 3000


@pytest.fixture
def script(model_server):
    return model_server.script(window=4096)


def say(letta, agent, text="Hi"):
    return letta.agents.messages.create(agent.id, input=text).messages[-1].content


def value(letta, agent, label="human"):
    return letta.agents.blocks.retrieve(label, agent_id=agent.id).value


@pytest.mark.parametrize("shared", [False, True])
def test_an_agent_that_keeps_appending_is_refused_and_can_still_shorten(letta, agent, script, shared):
    if shared:
        letta.agents.blocks.attach(letta.blocks.create(label="human", value="").id, agent_id=agent.id)
    append = Call("memory", {"command": "append", "path": "system/human", "content": NOTE * 4})
    for _ in range(9):
        script.then(append, Say("Noted."))
        assert say(letta, agent) == "Noted."
    assert "Shorten a block" in script.requests[-1].last
    assert 2 < value(letta, agent).count(NOTE * 4) < 9
    shown = "".join(m["content"] for m in script.requests[-1].messages if m["role"] in ("system", "user"))
    assert shown.count((NOTE * 4).strip()) == value(letta, agent).count(NOTE * 4)

    script.then(Call("memory", {"command": "write", "path": "system/human", "content": "Short."}))
    say(letta, agent)
    assert value(letta, agent) == "Short."


def test_no_route_can_fill_the_window(letta, http, agent):
    held, large = (
        letta.blocks.create(label="team", value=""),
        letta.blocks.create(label="big", value=TOO_MUCH),
    )
    letta.agents.blocks.attach(held.id, agent_id=agent.id)
    own = f"/v1/agents/{agent.id}"
    before = http.get(own).json()["blocks"]
    for method, path, body in [
        ("PATCH", f"{own}/core-memory/blocks/human", {"value": TOO_MUCH}),
        ("PATCH", f"{own}/core-memory/blocks/human", {"value": TOO_MUCH, "label": "person"}),
        ("PATCH", f"{own}/core-memory/blocks/human", {"description": TOO_MUCH}),
        ("PUT", f"{own}/memory/files/system/new.md", {"body": TOO_MUCH}),
        ("PUT", f"{own}/memory/files/system/team.md", {"body": TOO_MUCH}),
        ("PATCH", f"/v1/blocks/{held.id}", {"value": TOO_MUCH}),
        ("PATCH", f"{own}/core-memory/blocks/attach/{large.id}", None),
        ("PATCH", own, {"block_ids": [large.id]}),
    ]:
        refused = http.request(method, path, json=body)
        assert refused.status_code == 400, path
        assert all(part in refused.text for part in ("window of 4,096", agent.name, "Shorten a block"))
    assert http.get(own).json()["blocks"] == before
    assert http.put(f"{own}/memory/files/notes/long.md", json={"body": TOO_MUCH}).is_success


def test_a_push_and_a_restore_cannot_fill_the_window(stack, letta, http, model_server, tmp_path):
    agent = letta.agents.create(model=model_server.script(window=32768).handle)
    letta.agents.blocks.update("human", agent_id=agent.id, value=TOO_MUCH)
    letta.agents.blocks.update("human", agent_id=agent.id, value="Short.")
    letta.agents.update(agent.id, context_window_limit=4096)
    assert (
        "Shorten a block"
        in http.post(f"/v1/agents/{agent.id}/memory/restore", json={"commit": "HEAD~1"}).text
    )

    clone = Clone.of(url_of(stack, agent.id), tmp_path / "clone")
    clone.commit({"system/big.md": TOO_MUCH})
    assert "Shorten a block" in clone.attempt("push").stderr
    clone.commit({"system/big.md": None, "notes/big.md": TOO_MUCH})
    clone.git("push")


@pytest.mark.parametrize(("count", "words"), [(1, 6000), (200, 30)], ids=["one large", "many small"])
def test_a_prompt_that_is_too_large_already_is_cut_and_the_agent_can_act(
    stack, letta, http, script, count, words
):
    blocks = [{"label": f"big{number}", "value": "word " * words} for number in range(count)]
    agent = letta.agents.create(
        model=script.handle, memory_blocks=[*blocks, {"label": "human", "value": "Ada"}]
    )
    owner = EventListener(f"{stack.url}/v1/agents/{agent.id}/events", "souveraine_alert")
    prompt = http.post(f"/v1/agents/{agent.id}/recompile").json()
    script.then(
        Call("memory", {"command": "write", "path": "system/big0", "content": "Short."}), Say("Done.")
    )
    assert say(letta, agent) == "Done."

    assert not script.refused
    assert script.requests[0].system == prompt
    assert all(part in prompt for part in ("too large", "Ada", "I tell the truth"))
    assert value(letta, agent, "big0") == "Short."
    assert ("too large" in script.requests[-1].system) == (count > 1)
    assert "window of 4,096" in owner.finished()[-1]["content"]


def test_a_reported_limit_is_enforced_until_it_is_raised(stack, letta, http, model_server, tmp_path):
    script = model_server.script(window=1_000_000)
    agent, long = letta.agents.create(model=script.handle), "x" * 150_000
    shared = letta.blocks.create(label="team", value="")
    assert {block.limit for block in [*agent.blocks, shared]} == {100_000}
    for write in (
        lambda: letta.agents.blocks.update("human", agent_id=agent.id, value=long),
        lambda: letta.blocks.update(shared.id, value=long),
        lambda: letta.blocks.create(label="team", value=long),
        lambda: letta.blocks.create(label="team", value=long, limit=100_000),
        lambda: letta.agents.create(memory_blocks=[{"label": "human", "value": long}]),
    ):
        with pytest.raises(BadRequestError, match="over its limit of 100000"):
            write()
    script.then(Call("memory", {"command": "append", "path": "system/human", "content": long}))
    say(letta, agent)
    assert "over its limit of 100000" in script.requests[-1].last
    clone = Clone.of(url_of(stack, agent.id), tmp_path / "clone")
    clone.commit({"system/human.md": long})
    assert "over its limit of 100000" in clone.attempt("push").stderr

    assert letta.agents.blocks.update("human", agent_id=agent.id, value=long, limit=200_000).value == long


def test_aster_makes_room_for_a_fact_in_full_blocks(stack, letta, script):
    old = "The user once kept a very large number of bees in the garden."
    agent = letta.agents.create(model=script.handle, memory_blocks=[{"label": "big", "value": ""}])
    script.on_schema("n1", remembers(old, importance="low"), remembers("The user likes tea."))
    say(letta, agent, "I kept bees.")
    aster_state = AsterState(stack, agent).settled()
    words = 0
    for more in (2**power for power in range(11, -1, -1)):
        with suppress(BadRequestError):
            letta.agents.blocks.update("big", agent_id=agent.id, value="word " * (words + more))
            words += more
    say(letta, agent, "I like tea.")
    aster_state.settled()
    assert "likes tea" in value(letta, agent)
    assert "bees" in aster_state.file(*aster_state.files("archive"))


def test_asters_write_reaches_a_block_that_was_shared_while_she_thought(stack, letta, agent, script):
    human, gate = letta.agents.blocks.update("human", agent_id=agent.id, value="Ada"), Gate()
    script.on_schema("n1", remembers("The user likes tea.", gate))
    say(letta, agent, "I like tea.")
    gate.wait_reached()
    letta.agents.create(block_ids=[human.id])
    gate.open()
    AsterState(stack, agent).settled()
    assert value(letta, agent).startswith("Ada\n")
    assert "likes tea" in value(letta, agent)


def test_a_turn_still_sees_a_block_that_was_shared_while_it_ran(letta, agent, script):
    human = letta.agents.blocks.update("human", agent_id=agent.id, value="Ada")

    def share_then_read(_):
        letta.agents.create(block_ids=[human.id])
        return Call("memory", {"command": "read", "path": "system/human"})

    script.then(share_then_read)
    say(letta, agent)
    assert script.requests[-1].last == "Ada"
    assert "Ada" in script.requests[-1].system
