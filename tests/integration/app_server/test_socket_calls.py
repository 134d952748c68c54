"""Approvals and the client's own tools over a socket."""

import pytest

from tests.support import soul
from tests.support.model import Call, Calls, Say
from tests.support.sockets import message

WRITE = Call("write_file", {"path": "note.txt", "content": "Beans"})
LIST = soul.memory("ls")


@pytest.fixture
def agent(letta, script):
    return letta.agents.create(model=script.handle, tools=["write_file"])


@pytest.mark.parametrize(
    ("mode", "asked"),
    [
        ("strict", ["memory", "write_file", "mine"]),
        ("standard", ["write_file", "mine"]),
        ("acceptEdits", ["mine"]),
        ("unrestricted", []),
    ],
)
def test_a_mode_says_which_calls_are_put_to_the_client(socket, agent, script, mode, asked):
    script.then(Calls([LIST, WRITE, Call("mine")]), Say("Done."))
    socket.start(agent, ["mine"]).send("change_device_state", runtime=socket.runtime, payload={"mode": mode})
    socket.say("Go")
    for name in asked:
        request = socket.take("control_request")
        assert request["request"]["tool_name"] == name
        assert socket.decide(request)["accepted"]
    socket.give(socket.take("external_tool_call_request", tool_name="mine"), "From the client")
    assert socket.reply() == "Done."
    assert socket.kinds().count("control_request") == len(asked)
    assert [one["status"] for one in socket.deltas("tool_return_message")] == ["success"] * 3
    calls = socket.deltas("tool_call_message") + socket.deltas("approval_request_message")
    assert [len(one["tool_calls"]) for one in calls] == [1, 1, 1]
    assert "From the client" in script.requests[-1].texts("tool")


def test_no_mode_lifts_the_constitution(socket, stack, http, agent, script):
    asks = [soul.rule("require", scope) for scope in ("tool:memory", "client:mine")]
    denies = [soul.rule("deny", scope) for scope in ("tool:write_file", "client:other")]
    soul.put(stack, agent, *asks, *denies, soul.ANYTHING)
    script.then(Calls([LIST, WRITE, Call("mine"), Call("other")]), Say("Done."))
    socket.start(agent, ["mine", "other"], mode="unrestricted").say("Go")
    for name in ("memory", "mine"):
        request = socket.take("control_request")
        assert request["request"]["tool_name"] == name
        socket.give(request, "A result is no decision")
        assert "no longer waits" in socket.take("external_tool_call_response_response")["error"]
        socket.decide(request, "deny", message="Not today")
    socket.reply()
    assert "external_tool_call_request" not in socket.kinds()
    assert [one["status"] for one in socket.deltas("tool_return_message")] == ["error"] * 4
    assert sorted(soul.audited(http, agent, actor="user")) == [("client:mine", False), ("tool:memory", False)]


def test_changed_arguments_reach_the_clients_tool_and_deny_the_servers(socket, agent, script):
    script.then(Calls([WRITE, Call("mine", {"n": 1})]), Say("Done."))
    socket.start(agent, ["mine"]).say("Go")
    socket.decide(socket.take("control_request"), updated_input={"path": "other.txt", "content": ""})
    socket.decide(socket.take("control_request"), updated_input={"n": 2})
    request = socket.take("external_tool_call_request", input={"n": 2})
    socket.send("external_tool_call_response", request_id=request["request_id"], error="It broke")
    socket.reply()
    denied, failed = script.requests[-1].texts("tool")
    assert "cannot be changed" in denied
    assert "It broke" in failed


def test_a_result_may_hold_an_image_and_one_that_cannot_be_used_fails_its_call(socket, agent, script):
    script.then(Calls([Call("mine"), Call("mine"), Call("mine")]), Say("Done."))
    socket.start(agent, ["mine"], mode="unrestricted", tool_policy=None).say("Go")
    mislabelled = {"type": "image", "data": "iVBORw0KGgo=", "mimeType": "image/jpeg"}
    for part in (mislabelled, mislabelled | {"data": "aGk="}, {"type": "audio"}):
        request_id = socket.take("external_tool_call_request")["request_id"]
        socket.send("external_tool_call_response", request_id=request_id, result={"content": [part]})
    socket.reply()
    image, broken, audio = socket.deltas("tool_return_message")
    source = image["tool_returns"][0]["tool_return"][-1]["source"]
    assert (source["data"], source["media_type"]) == (mislabelled["data"], "image/png")
    assert "image left out" in broken["tool_return"]
    assert (audio["status"], "cannot be used" in audio["tool_return"]) == ("error", True)


def test_another_socket_takes_over_the_calls_that_are_left(connect, agent, script):
    script.then(Calls([Call("mine", {"n": 1}), Call("mine", {"n": 2}), WRITE]), Say("Done."))
    watcher = connect().start(agent, ["mine"])
    with connect().start(agent, ["mine"]) as first:
        first.say("Go")
        one, two, write = (first.take("control_request") for _ in range(3))
        first.decide(one), first.decide(two)
        first.give(first.take("external_tool_call_request", input={"n": 1}), "First")
        assert not first.decide(one)["accepted"]
    assert "another client's answer" in watcher.refusal("input", payload=message("Hello"))

    back = connect().start(agent, ["mine"])
    back.give(back.take("external_tool_call_request", input={"n": 2}), "Second")
    assert [each["request_id"] for each in back.status()["pending_control_requests"]] == [write["request_id"]]
    assert "control_request" not in back.kinds()
    back.do("sync", recover_approvals=True)
    back.decide(back.take("control_request", request_id=write["request_id"]))
    assert back.reply() == watcher.reply() == "Done."
    assert script.requests[-1].texts("tool")[:2] == ["First", "Second"]
    assert back.kinds().count("external_tool_call_request") == 1
    assert not {"control_request", "external_tool_call_request"} & set(watcher.kinds())


def test_a_new_message_from_a_client_that_returns_gets_its_own_result(connect, agent, script):
    script.then(WRITE, Say("About the old one."), Say("About the new one."))
    with connect().start(agent) as first:
        first.say("Old", "old")
        first.take("control_request")
    back = connect().start(agent)
    assert back.say("New") == "queued"
    back.decide(back.take("control_request"))
    assert back.reply() == "About the new one."
    back.say("Old", "old")
    assert back.reply() == "About the old one."


def test_a_watcher_that_recovers_is_sent_the_call_that_waits(connect, agent, script):
    script.then(Call("mine"), Say("Done."))
    watcher = connect().start(agent, ["mine"], mode="unrestricted")
    connect().start(agent, ["mine"], mode="unrestricted").say("Go")
    watcher.take("stop_reason", stop_reason="requires_approval")
    watcher.do("sync", recover_approvals=True)
    watcher.give(watcher.take("external_tool_call_request"), "From the watcher")
    assert watcher.reply() == "Done."


def test_an_abort_withdraws_a_call_and_the_conversation_goes_on(socket, agent, script):
    script.then(Call("mine"), Say("Fine."))
    socket.start(agent, ["mine"], mode="unrestricted").say("Go")
    request = socket.take("external_tool_call_request")
    assert socket.say("Never mind") == "queued"
    assert socket.do("abort_message")["aborted"]
    assert "turn_finished" in socket.kinds()
    socket.take("external_tool_call_cancel", request_id=request["request_id"])
    socket.reply("cancelled")
    assert socket.reply() == "Fine."


def test_a_decision_made_through_the_routes_continues_the_sockets_turn(socket, http, agent, script):
    script.then(WRITE, Say("Done."))
    socket.start(agent).say("Go")
    socket.take("control_request")
    answer = {"messages": [{"type": "approval", "approve": True}]}
    http.post(f"/v1/agents/{agent.id}/messages", json=answer).raise_for_status()
    assert socket.reply() == "Done."
