import pytest

from tests.support.model import Call, Calls, Say

EDITS = [
    ("memory_replace", {"old_str": "tea", "new_str": "milk"}, "Sam\nLikes milk"),
    ("memory_replace", {"old_string": "tea", "new_string": "milk"}, "Sam\nLikes milk"),
    ("core_memory_replace", {"old_content": "\nLikes tea", "new_content": ""}, "Sam"),
    ("memory_insert", {"new_string": "Go"}, "Sam\nLikes tea\nGo"),
    ("memory_insert", {"new_str": "Go", "insert_line": 0}, "Go\nSam\nLikes tea"),
    ("memory_insert", {"new_str": "Go", "insert_line": 1}, "Sam\nGo\nLikes tea"),
    ("memory_rethink", {"new_memory": "Kim"}, "Kim"),
    ("core_memory_append", {"content": "Go", "request_heartbeat": True}, "Sam\nLikes tea\nGo"),
]


@pytest.mark.parametrize(("tool", "arguments", "expected"), EDITS)
def test_lettas_memory_tools_edit_blocks(letta, script, tool, arguments, expected):
    human = {"label": "human", "value": "Sam\nLikes tea"}
    agent = letta.agents.create(model=script.handle, tools=[tool], memory_blocks=[human])
    script.then(Call(tool, {"label": "human", **arguments}))
    letta.agents.messages.create(agent.id, input="Remember")
    assert letta.agents.blocks.retrieve("human", agent_id=agent.id).value == expected


def test_new_agents_do_not_have_them(agent):
    assert {tool.name for tool in agent.tools}.isdisjoint({"send_message", *(edit[0] for edit in EDITS)})


@pytest.mark.parametrize("stream_tokens", [False, True])
def test_send_message_is_an_assistant_message_that_ends_the_turn(letta, script, stream_tokens):
    agent = letta.agents.create(model=script.handle, tools=["send_message"])
    script.then(Call("send_message", {"message": "Good day."}))
    frames = list(
        letta.agents.messages.create(agent.id, input="Hi", streaming=True, stream_tokens=stream_tokens)
    )
    assert [frame.content for frame in frames if frame.message_type == "assistant_message"] == ["Good day."]
    assert frames[-2].stop_reason == "end_turn"
    assert [m.content for m in letta.agents.messages.list(agent.id, order="asc")] == ["Hi", "Good day."]
    assert len(script.requests) == 1


def test_calls_beside_send_message_run_and_a_malformed_one_is_an_error(letta, script):
    agent = letta.agents.create(model=script.handle, tools=["send_message", "core_memory_append"])
    saving = Call("core_memory_append", {"label": "human", "content": "Sam"})
    script.then(
        Call("send_message", {"text": "Oops"}), Calls([Call("send_message", {"message": "Saved."}), saving])
    )
    script.then(Say("Never asked for."))
    response = letta.agents.messages.create(agent.id, input="I am Sam")
    assert "message: Field required" in script.requests[-1].last
    assert [m.content for m in response.messages if m.message_type == "assistant_message"] == ["Saved."]
    assert letta.agents.blocks.retrieve("human", agent_id=agent.id).value == "Sam"
