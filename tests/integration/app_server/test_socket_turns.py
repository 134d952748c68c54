"""Turns over a socket: their events, the queue, repeats, stopping, and what comes unasked."""

import base64
import json

import pytest
from websockets.exceptions import ConnectionClosed

from souveraine_gateway.usecases.message_queue import MAX_QUEUED
from tests.support import sensorium, soul
from tests.support.model import Fail, Gate, Json, Say
from tests.support.schedules import remind
from tests.support.sockets import message
from tests.support.waiting import wait_until


def said(letta, agent):
    listed = letta.agents.messages.list(agent.id, order="asc")
    return [one.content for one in listed if one.message_type in ("user_message", "assistant_message")]


def test_a_turn_has_its_events_in_order_for_its_client_and_for_a_watcher(connect, agent, script):
    socket, watcher = connect().start(agent, cwd="/home/me/garden"), connect().start(agent)
    script.then(Say("Plant the beans.", reasoning="It is May."))
    assert socket.say("What now?", "first") == "started"
    assert socket.reply() == watcher.reply() == "Plant the beans."

    steps = [
        one.get("delta", {}).get("message_type") or one.get("loop_status", {}).get("status") or one["type"]
        for one in socket.seen[socket.kinds().index("update_subagent_state") + 1 :]
        if one["type"] not in ("update_device_status", "input_accepted")
    ]
    assert list(dict.fromkeys(steps)) == [
        *("update_queue", "user_message", "WAITING_FOR_API_RESPONSE"),
        *("PROCESSING_API_RESPONSE", "reasoning_message", "assistant_message", "stop_reason"),
        *("usage_statistics", "WAITING_ON_INPUT", "turn_finished"),
    ]
    assert [one["event_seq"] for one in socket.seen] == list(range(1, len(socket.seen) + 1))
    assert socket.deltas("user_message")[0]["otid"] == "first"
    assert "/home/me/garden" in script.requests[-1].system


def test_messages_queue_in_order_run_once_and_can_be_removed(connect, letta, agent, script):
    socket, other, gate = connect().start(agent), connect().start(agent), Gate()
    script.then(Say("One.", hold=gate), Say("Three."))
    sends = [("1", "a"), ("2", "b"), ("3", "c"), ("1", "a"), ("3", "c")]
    assert [socket.say(*one) for one in sends] == ["started", "queued", "queued", "started", "queued"]
    other.do("remove_queue_item", item_id="b")
    assert "not in the queue" in other.refusal("remove_queue_item", item_id="b")
    socket.take(
        "update_queue", removed=[{"client_message_id": "b", "disposition": "cancelled", "source": "user"}]
    )
    gate.open()
    assert [socket.reply(), socket.reply()] == ["One.", "Three."]
    assert said(letta, agent) == ["1", "One.", "3", "Three."]


def test_a_queue_has_an_end(socket, agent, script):
    script.then(Say("Never.", hold=Gate()))
    socket.start(agent).say("Go")
    for number in range(MAX_QUEUED):
        socket.say("Later", f"later {number}")
    assert f"at most {MAX_QUEUED}" in socket.refusal("input", payload=message("One too many"))
    socket.do("agent_delete", agent_id=agent.id)


def test_a_turn_and_its_queue_outlive_the_socket_and_a_repeat_gets_the_result(connect, letta, agent, script):
    gate = Gate()
    script.then(Say("The whole answer.", hold=gate, after=1), Say("And more."))
    note = {
        "filename": "note.txt",
        "file_data": f"data:text/plain;base64,{base64.b64encode(b'Beans').decode()}",
    }
    with connect().start(agent) as first:
        first.say("Ask", "ask")
        first.say([{"type": "text", "text": "Again"}, {"type": "file", "file": note}], "again")
        first.take("assistant_message")
    with connect().start(agent) as second:
        second.take("assistant_message")
        assert second.status()["is_processing"]
    gate.open()
    wait_until(lambda: said(letta, agent)[-1] == "And more.", 120)
    assert "note.txt" in script.requests[-1].last

    back = connect().start(agent)
    back.say("Ask", "ask")
    assert back.reply() == "The whole answer."
    back.send("input", runtime=back.runtime, payload=message("Ask", "ask"))
    assert "has been answered" in back.take("loop_error", is_terminal=True)["message"]
    assert len(script.requests) == 2


def test_a_client_that_returns_in_the_midst_of_a_turn_gets_all_of_it(connect, agent, script):
    gate = Gate()
    script.then(Say("The whole answer.", hold=gate, after=1))
    with connect().start(agent) as first:
        first.say("Ask")
        first.take("assistant_message")
    back = connect().start(agent)
    gate.open()
    assert back.reply() == "The whole answer."


def test_an_abort_keeps_the_partial_reply_and_a_failure_ends_the_turn(socket, letta, agent, script):
    script.then(Say("Half of it.", hold=Gate(), after=1))
    socket.start(agent).say("Go")
    socket.take("assistant_message")
    assert socket.do("abort_message")["aborted"]
    assert "turn_finished" in socket.kinds()
    assert socket.reply("cancelled") == "Half"
    assert not socket.do("abort_message")["aborted"]
    assert said(letta, agent) == ["Go", "Half"]

    script.fallback = Fail(400, "no such luck")
    socket.say("Once more")
    assert "no such luck" in socket.take("turn_finished")["error"]


def test_a_queued_message_that_cannot_start_is_kept_and_reported(socket, stack, agent, script):
    gate, http = Gate(), stack.operator()
    script.then(Say("One.", hold=gate))
    http.post(f"/v1/agents/{agent.id}/metrics", json={"views": 0}).raise_for_status()
    soul.put(stack, agent, switches=[soul.switch("views > 5", "pause")])
    socket.start(agent).say("1")
    socket.say("2", "second")
    gate.wait_reached()
    http.post(f"/v1/agents/{agent.id}/metrics", json={"views": 9}).raise_for_status()
    gate.open()
    assert "pause switch" in socket.take("loop_error", is_terminal=True)["message"]
    socket.status()
    (item,) = [one["queue"] for one in socket.seen if "queue" in one][-1]
    assert (item["id"], item["paused"]) == ("second", True)
    assert "pause switch" in socket.refusal("input", payload=message("3"))


def test_forgetting_reaches_the_queue(socket, http, agent, script):
    gate = Gate()
    script.fallback = Say("Held.", hold=gate)
    socket.start(agent).say("1")
    socket.say("My code is quince-4417. Keep it.")
    gate.wait_reached()
    http.post(f"/v1/agents/{agent.id}/forget", json={"text": "quince-4417"}).raise_for_status()
    gate.open()
    socket.reply(), socket.reply()
    assert "quince-4417" not in script.requests[-1].text


def test_a_turn_may_ask_for_json_and_limit_its_tools_and_skills(socket, letta, script):
    agent = letta.agents.create(model=script.handle, tools=["read_file", "glob"])
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
    script.on_schema("count", Json({"n": 3}))
    asked = {"type": "json_schema", "json_schema": {"name": "count", "schema": schema}}
    socket.start(agent).say("Count", response_format=asked, client_tool_allowlist=[])
    assert json.loads(socket.reply()) == {"n": 3}

    skill = "---\nname: sowing\ndescription: How to sow\n---\nDig.\n"
    socket.do("write_memory_file", agent_id=agent.id, path="skills/sowing/SKILL.md", content=skill)

    def offered():
        socket.say("Hello")
        socket.reply()
        return set(script.requests[-1].tool_names)

    assert {"memory", "read_file", "glob", "skill"} <= offered()
    socket.do("update_toolset", toolset_preference="none")
    assert offered() & {"memory", "read_file", "glob"} == {"memory"}
    socket.start(
        agent, ["mine", "other"], tool_policy={"allowlist": ["mine", "Read", "skill"]}, skill_sources=[]
    )
    assert offered() == {"mine", "read_file"}
    socket.do("runtime_external_tools_update", updates=[{"runtimes": [socket.runtime], "external_tools": []}])
    assert offered() == {"read_file"}


def test_a_reminder_is_a_turn_in_its_conversation_and_a_notice_in_another(connect, stack, agent, script):
    there, elsewhere = connect().start(agent), connect().start(agent, create_conversation={})
    script.then(Say("Time to water the beans."))
    remind(stack, agent, "Water the beans")
    assert there.reply() == "Time to water the beans."
    assert [gone["source"] for one in there.seen for gone in one.get("removed", ())] == ["cron"]
    elsewhere.take("souveraine_surfacing", content="Time to water the beans.")


def test_a_thought_comes_at_once_and_is_delivered_by_the_clients_next_turn(connect, http, agent, script):
    hold = Gate()
    script.on_schema("n1", sensorium.raises("The passport expires in March.", hold=hold))
    socket = connect().start(agent)
    socket.say("My passport expires soon.")
    socket.reply()
    hold.open()
    thought = socket.take("souveraine_surfacing")
    assert "run_id" not in socket.take("reasoning_message", reasoning=thought["content"])

    # The first client may have left without reading it.
    later = connect().start(agent)
    later.say("Hello")
    later.reply()
    assert [one["id"] for one in later.deltas("souveraine_surfacing")].count(thought["id"]) == 1
    assert thought["id"] not in [frame.get("id") for frame in sensorium.send(http, agent)]


def test_a_stopping_gateway_closes_idle_sockets_and_lets_a_turn_finish(connect, stack, agent, script):
    usual, gate = stack.env, Gate()
    stack.env = usual | {"SOUVERAINE_CLUSTER__DRAIN_SECONDS": 120}
    try:
        gateway = stack.serve("gateway")
    finally:
        stack.env = usual
    idle, busy = connect(gateway.url), connect(gateway.url).start(agent)
    script.then(Say("All of it.", hold=gate, after=1))
    busy.say("Go")
    busy.take("assistant_message")
    gateway.terminate()
    with pytest.raises(ConnectionClosed, match="1012"):
        idle.take("nothing")
    gate.open()
    assert busy.reply() == "All of it."
    with pytest.raises(ConnectionClosed, match="1012"):
        busy.take("nothing")
    assert gateway.wait(60) == 0
