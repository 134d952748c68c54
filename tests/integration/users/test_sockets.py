"""Who may open a socket, what it reaches, and its limits."""

import contextlib
import uuid

import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus

from souveraine_gateway.api.app_server.dispatch import HANDLERS
from tests.support.keys import ALLOWED_ORIGIN, new_key
from tests.support.model import Call, Say
from tests.support.sockets import Socket, message
from tests.support.waiting import wait_until

READS = {
    *("runtime_start", "sync", "agent_retrieve", "conversation_retrieve", "conversation_messages_list"),
    *("list_memory", "read_memory_file", "memory_file_at_ref", "memory_history", "get_reflection_settings"),
}
NAME_NOTHING = {"app_server_info", "list_models", "agent_list", "conversation_list", "agent_create"}


def status_of(url, key=None, **options):
    try:
        with Socket(url, key, **options):
            return 101
    except InvalidStatus as refused:
        return refused.response.status_code


def served(socket, runtime, question_id):
    """Sends each command that names something, with fields that fit them all. Gives those that worked."""
    fields = runtime | {
        "runtime": runtime,
        "body": {"agent_id": runtime["agent_id"]},
        "payload": message("Hello") | {"model_handle": "letta/auto"},
        "updates": [{"runtimes": [runtime], "external_tools": []}],
        "settings": {"trigger": "off"},
        "recover_approvals": False,
        **dict.fromkeys(("path", "file_path"), "system/human.md"),
        "content": "New",
        "ref": "main",
        "item_id": "queued",
        "command_id": "clear",
        "error": "Failed",
        "toolset_preference": "none",
    }
    socket.send("external_tool_call_response", request_id=question_id, error="Failed")
    assert not socket.take("external_tool_call_response_response")["success"]
    kinds = sorted(HANDLERS.keys() - NAME_NOTHING - {"external_tool_call_response"})
    return {kind for kind in kinds if socket.ask(kind, **fields)["success"]}


def test_an_upgrade_needs_a_key_and_an_allowed_origin(stack, tight, key):
    assert [status_of(stack.url, path=path) for path in ("/ws", "/")] == [401, 401]
    assert status_of(stack.url, "wrong") == 401
    assert status_of(stack.url, key, origin=ALLOWED_ORIGIN) == 403
    assert status_of(stack.url, key, origin=stack.url) == status_of(tight, key, origin=ALLOWED_ORIGIN) == 101
    assert [status_of(stack.url, key, path=path) for path in ("/v1/agents", "/ws?channel=stream")] == [
        404,
        400,
    ]
    assert [stack.http().get(path).status_code for path in ("/healthz", "/app-server-info")] == [200, 401]
    assert key not in stack.log_text()


def test_the_memory_server_checks_the_origin_too(stack, key):
    path = f"/v1/agents/{stack.letta(key).agents.create().id}/mcp"

    def status_from(origin):
        headers = {"Origin": origin, "Accept": "application/json, text/event-stream"}
        ping = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
        return stack.http(key).post(path, json=ping, headers=headers).status_code

    assert [status_from(stack.url), status_from(ALLOWED_ORIGIN)] == [200, 403]


def test_another_user_and_a_limited_key_gain_nothing(stack, script):
    user = f"user {uuid.uuid4()}"
    key = new_key(stack, user)
    agent, second = (stack.letta(key).agents.create(model=script.handle) for _ in range(2))

    def limited(**limits):
        return (
            stack.operator().post("/v1/keys", json={"user": user, **limits}).raise_for_status().json()["key"]
        )

    script.then(Call("mine"), Say("Done."))
    with Socket(stack.url, key).start(agent, ["mine"], mode="unrestricted", create_conversation={}) as owner:
        owner.say("Go")
        call = owner.take("external_tool_call_request")
        owner.say("Later", "queued")
        for other, expected in [
            (new_key(stack, f"not {user}"), set()),
            (limited(agent_id=second.id), set()),
            (limited(read_only=True), READS),
        ]:
            with Socket(stack.url, other) as socket:
                assert served(socket, owner.runtime, call["request_id"]) == expected
                listed = [one["id"] for one in socket.do("agent_list")["agents"]]
                assert (agent.id in listed) == bool(expected)
        owner.give(call, "Mine")
        assert [owner.reply(), owner.reply()] == ["Done.", "OK."]

        script.then(Call("mine"))
        owner.start(agent, ["mine"]).say("Ask first")
        owner.take("control_request")
        with Socket(stack.url, limited(read_only=True)).start(agent) as reader:
            reader.do("sync", recover_approvals=True)
            assert "control_request" not in reader.kinds()

    with Socket(stack.url, limited(agent_id=second.id)) as socket:
        for fields in ({"create_agent": {"body": {}}}, {"create_conversation": {"body": {"system": "Hi"}}}):
            assert "limited" in socket.refusal("runtime_start", **fields)
        socket.start(second).say("Hello")
        assert socket.reply() == "OK."
        assert "limited" in socket.refusal("update_model", payload={"model_handle": "letta/auto"})
        assert "cannot send agent_delete" in socket.refusal("agent_delete", agent_id=second.id)


def test_a_socket_closes_when_its_key_is_revoked(stack):
    made = stack.operator().post("/v1/keys", json={"user": f"user {uuid.uuid4()}"}).json()
    with Socket(stack.url, made["key"]) as socket:
        socket.do("agent_list")
        stack.operator().delete(f"/v1/keys/{made['id']}").raise_for_status()
        with pytest.raises(ConnectionClosed, match="1008"):
            socket.take("nothing")


def test_sockets_are_limited_in_number_size_and_rate(tight, key):
    with Socket(tight, key) as first, Socket(tight, key) as second:
        second.do("app_server_info")
        assert status_of(tight, key) == 429
        with pytest.raises(ConnectionClosed):
            first.ask("agent_list", padding="x" * (1 << 20))
        wait_until(lambda: status_of(tight, key) == 101)
        answers = [second.ask("app_server_info") for _ in range(100)]
        assert any("requests_per_second" in one.get("error", "") for one in answers)


def test_a_client_that_stops_reading_is_dropped(stack, key):
    usual = stack.env
    stack.env = usual | {"SOUVERAINE_SERVER__PING_SECONDS": 0.1, "SOUVERAINE_LIMITS__MAX_STREAMS": 1}
    try:
        gateway = stack.serve("gateway")
    finally:
        stack.env = usual
    with Socket(gateway.url, key, max_queue=1, close_timeout=0) as stalled:
        with contextlib.suppress(ConnectionClosed):
            for _ in range(20):
                stalled.send("app_server_info", request_id="x" * (1 << 20))
        wait_until(lambda: status_of(gateway.url, key) == 101, 120)
    gateway.terminate()
