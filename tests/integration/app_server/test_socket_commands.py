"""The commands that manage agents, conversations and memory, and those that are refused."""

import pytest

from souveraine_gateway.api.app_server.dispatch import HANDLERS
from tests.support.model import Gate, Json, Say
from tests.support.sockets import Socket, message
from tests.support.waiting import wait_until


def test_the_root_serves_the_viewport_and_the_socket(stack, http):
    assert "<html" in http.get("/").text
    wait_until(lambda: http.get("/healthz").text == http.get("/readyz").text == "ok\n")
    with Socket(stack.url, path="/") as socket:
        assert (
            socket.do("app_server_info")["capabilities"]
            == http.get("/app-server-info").json()["capabilities"]
        )


def test_without_a_key_only_this_machines_programs_get_in(stack):
    upgrade = {"Upgrade": "websocket", "Connection": "Upgrade", "Sec-WebSocket-Version": "13"}
    upgrade["Sec-WebSocket-Key"] = "MDEyMzQ1Njc4OWFiY2RlZg=="
    rebound = {"Host": "page.example", "Origin": "http://page.example"}
    cases = [{"Origin": "http://localhost:1"}, {"Origin": "null"}, rebound, {"X-Forwarded-For": "127.0.0.1"}]
    statuses = [stack.http().get("/ws", headers=upgrade | case).status_code for case in cases]
    assert statuses == [403, 403, 401, 401]


def test_nothing_is_met_with_silence(socket, agent):
    for frame, reason in [("{", "not valid JSON"), ("[]", "JSON object"), (b"{}", "text"), ("{}", "`type`")]:
        socket.wire.send(frame)
        assert reason in socket.take("error", success=False)["error"]
    assert "not supported" in socket.refusal("terminal_spawn")
    assert "operator" in socket.refusal("connect_provider")
    for kind in HANDLERS:
        if kind not in ("app_server_info", "list_models"):
            wrong = dict.fromkeys(("agent_id", "runtime", "query", "body", "updates", "result"), 7)
            assert "the server failed" not in socket.refusal(kind, **wrong)
    assert "query()" in socket.refusal("runtime_start", agent_id=agent.id, stateless=True)
    socket.start(agent)
    assert "auto, default and none" in socket.refusal("update_toolset", toolset_preference="codex")
    assert "step-count" in socket.refusal("set_reflection_settings", settings={"trigger": "compaction-event"})
    socket.send("input", runtime=socket.runtime, payload=message(""))
    assert "content is empty" in socket.take("loop_error", is_terminal=True)["message"]


def test_agents_and_conversations_are_managed_as_by_the_routes(socket, http, script):
    agent = socket.do("runtime_start", create_agent={"body": {"model": script.handle}})["agent"]
    url, named = f"/v1/agents/{agent['id']}", {"agent_id": agent["id"]}
    socket.do("agent_update", **named, body={"name": script.name})
    assert socket.do("agent_retrieve", **named)["agent"] == http.get(url).json()
    assert [one["id"] for one in socket.do("agent_list", query={"name": script.name})["agents"]] == [
        agent["id"]
    ]

    chat = {"conversation_id": socket.do("conversation_create", body=named)["conversation"]["id"]}
    socket.runtime = named | chat
    for word in ("one", "two"):
        script.then(Say(word.upper()))
        socket.say(word)
        socket.reply()
    newest = socket.do("conversation_messages_list", **chat, query={"limit": 3})
    rest = socket.do("conversation_messages_list", **chat, query={"before": newest["next_before"]})
    assert [one["content"] for one in newest["messages"] + rest["messages"]] == ["TWO", "two", "ONE", "one"]
    assert (newest["has_more"], rest["has_more"]) == (True, False)

    fork = socket.do("conversation_fork", **chat)["conversation"]
    socket.do("conversation_update", **chat, body={"archived": True})
    assert [one["id"] for one in socket.do("conversation_list", query=named)["conversations"]] == [fork["id"]]

    socket.do("set_reflection_settings", settings={"trigger": "step-count", "step_count": 7})
    assert http.get(url).json()["_souveraine"]["reflection_interval"] == 7
    socket.do("agent_delete", **named)
    assert "not found" in socket.take("loop_error", is_terminal=True)["message"]


def test_a_model_is_chosen_for_a_conversation(socket, agent, script, model_server):
    other = model_server.script()
    socket.start(agent, create_conversation={})
    changed = socket.do("update_model", payload={"model_id": f"{other.handle}#high"})
    assert (changed["applied_to"], changed["model_settings"]["reasoning"]) == (
        "conversation",
        {"reasoning_effort": "high"},
    )
    socket.say("Hello")
    socket.reply()
    assert (len(script.requests), len(other.requests)) == (0, 1)
    assert script.name in socket.do("update_model", payload={"model_handle": "letta/auto"})["model_handle"]
    assert "cannot be used" in socket.refusal("update_model", payload={"model_handle": "nobody/nothing"})


def test_memory_files_are_listed_changed_and_read_as_they_were(socket, agent):
    named, path = {"agent_id": agent.id}, "notes/beans.md"
    first = socket.do(
        "write_memory_file", **named, path=path, content="---\ndescription: Beans\n---\nSown.\n"
    )
    socket.do("write_memory_file", **named, path=path, content="Picked.\n", commit_message="Pick them")
    listing = socket.do("list_memory", **named)
    files = {one["relative_path"]: one for one in listing["entries"]}
    assert listing["done"]
    assert (files[path]["description"], files[path]["content"].strip()) == ("Beans", "Picked.")
    assert files["system/persona.md"]["is_system"]
    assert "Pick them" in socket.do("memory_history", **named, file_path=path)["commits"][0]["message"]
    assert (
        "Sown."
        in socket.do("memory_file_at_ref", **named, file_path=path, ref=first["commit_sha"])["content"]
    )
    assert "operator" in socket.refusal(
        "write_memory_file", **named, path="system/covenant/x.md", content="No"
    )
    socket.do("delete_memory_file", **named, path=path)
    assert path in socket.refusal("read_memory_file", **named, path=path)


@pytest.mark.parametrize(
    ("name", "args", "success", "output"),
    [
        ("context-limit", "9000", True, "9,000"),
        ("context-limit", "5", False, "256"),
        ("context-limit", "many", False, "integer"),
        ("toolset", "none", True, "none"),
        ("doctor", "", False, "/compact"),
    ],
)
def test_a_slash_command_ends_with_its_output(socket, agent, name, args, success, output):
    socket.start(agent).ask("execute_command", runtime=socket.runtime, command_id=name, args=args)
    assert output in socket.take("slash_command_end", command_id=name, success=success)["output"]


def test_a_slash_command_saves_a_fact(socket, http, agent):
    socket.start(agent).do("execute_command", command_id="remember", args="The user prefers tabs.")
    assert "prefers tabs" in http.get(f"/v1/agents/{agent.id}/facts").text


def test_a_slash_command_that_waits_for_the_model_holds_up_no_other(socket, http, agent, script):
    gate = Gate()
    script.on_schema("memory_server", Json({"known": [], "operations": []}, hold=gate))
    with socket.start(agent):
        socket.send("execute_command", runtime=socket.runtime, command_id="remember", args="Likes quince.")
        gate.wait_reached()
        assert not socket.do("abort_message")["aborted"]
    gate.open()
    wait_until(lambda: "Likes quince." in http.get(f"/v1/agents/{agent.id}/facts").text, 120)


@pytest.mark.parametrize(("name", "args"), [("clear", ""), ("compact", "all")])
def test_a_slash_command_empties_the_context(socket, agent, script, name, args):
    socket.start(agent).say("An early word. " * 200)
    socket.reply()
    socket.say("Another word")
    socket.reply()
    socket.do("execute_command", command_id=name, args=args)
    socket.say("A late word")
    socket.reply()
    assert "An early word. " * 200 not in script.requests[-1].text


def test_a_conversation_without_an_agent_keeps_its_system_for_every_client(socket, http, agent, script):
    creation = {"body": {"model": script.handle, "system": "Answer in haiku."}}
    conversation = socket.do("runtime_start", create_conversation=creation)["conversation"]
    url = f"/v1/conversations/{conversation['id']}/messages"
    for fields in ({}, {"override_system": "Be terse."}):
        http.post(url, json={"input": "Hello", "streaming": False} | fields).raise_for_status()
    assert script.requests[0].system.startswith("Answer in haiku.")
    assert script.requests[1].system.startswith("Be terse.")
    refusal = socket.refusal("runtime_start", agent_id=agent.id, create_conversation=creation)
    assert "only a conversation without an agent has a `system`" in refusal
