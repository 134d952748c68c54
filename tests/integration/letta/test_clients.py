"""The requests that Letta's apps make, in their order and with their oddities."""

import json
import uuid

from tests.support.aster import review
from tests.support.chat import events
from tests.support.model import Call, Gate, Say
from tests.support.passes import settle

READ = {"name": "Read", "description": "Reads a file", "parameters": {"type": "object", "properties": {}}}


def get(http, path, **query):
    return http.get(f"/v1{path}", params=query).raise_for_status().json()


def post(http, path, **body):
    return http.post(f"/v1{path}", json=body).raise_for_status()


def of_kind(frames, kind):
    return [frame for frame in frames if frame["message_type"] == kind]


def older_cli_turn(http, script, conversation_id, text):
    """A tool turn as Letta Code 0.15 and 0.19 make it, which the OSS UI and LettaBot run."""
    flags = ["streaming", "stream_tokens", "background", "include_pings", "include_compaction_messages"]

    def send(message):
        path = f"/conversations/{conversation_id}/messages"
        return list(
            events(post(http, path, messages=[message], client_tools=[READ], **dict.fromkeys(flags, True)))
        )

    script.then(Call("Read", {"file_path": "a.txt"}), Say("It says hello."))
    parts = [
        {"type": "text", "text": part} for part in ("<system-reminder>A desktop</system-reminder>", text)
    ]
    asked = send({"role": "user", "content": parts})
    assert of_kind(asked, "stop_reason")[0]["stop_reason"] == "requires_approval"
    call = of_kind(asked, "approval_request_message")[0]["tool_call"]
    result = {"type": "tool", "tool_call_id": call["tool_call_id"], "status": "success"}
    told = send(
        {"type": "approval", "approvals": [result | {"tool_return": [{"type": "text", "text": "hello"}]}]}
    )
    assert script.requests[-1].last == "hello"
    assert "".join(frame["content"] for frame in of_kind(told, "assistant_message")) == "It says hello."
    assert [frame["message_type"] for frame in told[-2:]] == ["stop_reason", "usage_statistics"]


def test_the_oss_ui_starts_a_task_and_resumes_it(stack, script):
    http = stack.http("local-dev-key")
    assert isinstance(get(http, "/agents/", limit=1), list)
    assert post(http, "/tools/add-base-tools").json() and get(http, "/models/")
    agent = post(
        http,
        "/agents/",
        agent_type="letta_v1_agent",
        model=script.handle,
        memory_blocks=[{"label": "persona", "value": "A coder"}],
        tools=["web_search", "fetch_webpage"],
        include_base_tools=False,
        compaction_settings={"model": "letta/auto"},
    ).json()
    path = f"/agents/{agent['id']}"
    settings = {"provider_type": "openai", "parallel_tool_calls": True}
    http.patch(f"/v1{path}", json={"model": script.handle, "model_settings": settings}).raise_for_status()
    assert get(http, path, include=["agent.tools", "agent.managed_group"])["id"].startswith("agent-")
    for label in ("skills", "loaded_skills"):
        assert http.get(f"/v1{path}/core-memory/blocks/{label}").status_code == 404
    conversation = post(http, f"/conversations/?agent_id={agent['id']}", isolated_block_labels=[]).json()
    assert conversation["id"].startswith("conv-")
    older_cli_turn(http, script, conversation["id"], "Read a.txt")

    last = get(http, f"/conversations/{conversation['id']}")["in_context_message_ids"][-1]
    assert [message["message_type"] for message in get(http, f"/messages/{last}")] == ["assistant_message"]
    older_cli_turn(http, script, conversation["id"], "Once more")
    assert "Read a.txt" in script.requests[-1].text


def test_lettabot_takes_a_turn_and_clears_a_stuck_approval(letta, http, script, agent):
    assert get(http, "/health")["version"] == "0.16.8"
    assert len(get(http, "/agents/", limit=1)) == 1
    assert get(http, f"/agents/{agent.id}")["name"] == agent.name
    conversation_id = http.post("/v1/conversations/", params={"agent_id": agent.id}).json()["id"]
    assert all("name" in tool for tool in get(http, f"/agents/{agent.id}", include="agent.tools")["tools"])
    older_cli_turn(http, script, conversation_id, "Read a.txt")

    name = f"note_{uuid.uuid4().hex}"
    tool = letta.tools.upsert(source_code=f'def {name}():\n    """Takes a note."""')
    letta.agents.tools.attach(tool.id, agent_id=agent.id)
    letta.agents.tools.update_approval(name, agent_id=agent.id, body_requires_approval=True)
    script.then(Call(name))
    list(letta.conversations.messages.create(conversation_id, input="Note it"))
    stuck = next(iter(letta.runs.list(agent_id=agent.id, stop_reason="requires_approval")))
    assert letta.runs.retrieve(stuck.id).conversation_id == conversation_id
    assert list(letta.runs.list(conversation_id=conversation_id, active=True)) == []
    newest_first = list(letta.conversations.messages.list(conversation_id, order="desc", limit=2))
    assert (newest_first[0].message_type, len(newest_first)) == ("approval_request_message", 7)
    assert list(letta.agents.messages.list(agent.id, order="desc")) == []
    assert letta.conversations.cancel(conversation_id) == {stuck.id: "cancelled"}
    assert letta.agents.messages.cancel(agent.id) == {}
    older_cli_turn(http, script, conversation_id, "Carry on")


def test_the_android_app_browses_sends_watches_and_approves(stack, script):
    http = stack.operator()
    http.headers["X-Souveraine-User"] = f"user {uuid.uuid4()}"
    older, newer = (post(http, "/agents", model=script.handle).json()["id"] for _ in range(2))
    pages = [get(http, "/agents", limit=1, offset=offset, slim=True) for offset in range(3)]
    assert [[agent["id"] for agent in page] for page in pages] == [[newer], [older], []]
    assert get(http, "/agents/count") == 2
    assert get(http, "/blocks/count") > 0 and get(http, "/tools/count") > 0 and get(http, "/models")
    assert get(http, "/runs/") == get(http, "/archives/") == []
    conversation_id = post(http, "/conversations", agent_id=newer).json()["id"]
    assert [each["id"] for each in get(http, "/conversations", agent_id=newer)] == [conversation_id]
    path = f"/conversations/{conversation_id}"
    idle = http.post(f"/v1{path}/stream", json={})
    assert idle.status_code == 404 and "No active runs" in idle.text

    gate = Gate()
    script.then(Say("Hello there.", hold=gate), Call("memory", {"command": "ls"}), Say("Listed."))
    shown = ["assistant_message", "reasoning_message", "tool_call_message", "tool_return_message"]
    body = {"streaming": True, "include_pings": True, "include_return_message_types": shown}
    first = {"messages": [{"role": "user", "content": "Hi", "otid": "local-1"}], **body}
    with (
        http.stream("POST", f"/v1{path}/messages", json=first) as sent,
        http.stream("POST", f"/v1{path}/stream", json={}) as watched,
    ):
        gate.open()
        assert [frame["message_type"] for frame in events(sent)] == [
            "ping",
            "assistant_message",
            "stop_reason",
            "usage_statistics",
        ]
        assert of_kind(events(watched), "assistant_message")[0]["content"] == "Hello there."
    reply, own = get(http, f"{path}/messages", order="desc")
    assert own["otid"] == "local-1"
    assert get(http, f"{path}/messages", order="desc", before=reply["id"]) == [own]

    http.patch(
        f"/v1/agents/{newer}/tools/approval/memory", json={"requires_approval": True}
    ).raise_for_status()
    post(http, f"{path}/messages", input="List your files", **body)
    [waiting] = of_kind(
        get(http, f"{path}/messages", order="asc", after=reply["id"]), "approval_request_message"
    )
    approvals = [{"type": "approval", "tool_call_id": waiting["tool_call"]["tool_call_id"], "approve": True}]
    answer = {
        "type": "approval",
        "approve": True,
        "approval_request_id": waiting["id"],
        "approvals": approvals,
    }
    done = post(http, f"/agents/{newer}/messages", messages=[answer], streaming=False).json()
    assert done["messages"][-1]["content"] == "Listed."
    assert get(http, f"/agents/{newer}/context", conversation_id=conversation_id)["num_messages"] >= 6


def test_a_reader_of_bare_data_lines_gets_replies_calls_and_whispers(stack, http, script, agent):
    """As a minimal Kotlin client reads: it looks at no line but those that start with `data: `."""
    script.on_schema("n1", review(alerts=[{"text": "The oven is on", "priority": "high"}]), review())
    path = f"/conversations/{post(http, '/conversations', agent_id=agent.id).json()['id']}/messages"
    post(http, path, messages=[{"role": "user", "content": "I left the oven on"}])
    settle(stack, agent, "n1")
    script.then(Call("memory", {"command": "ls"}), Say("Done."))
    lines = post(http, path, messages=[{"role": "user", "content": "Look"}]).text.splitlines()
    *data, end = (line[6:] for line in lines if line.startswith("data: "))
    frames = {frame["message_type"]: frame for frame in map(json.loads, data)}
    assert (end, frames["assistant_message"]["content"]) == ("[DONE]", "Done.")
    assert frames["tool_call_message"]["tool_call"]["name"] == "memory"
    assert "system/" in frames["tool_return_message"]["output"]
    whisper = frames["souveraine_surfacing"]
    assert (whisper["source"], whisper["priority"]) == ("n1", "high") and "oven" in whisper["content"]
