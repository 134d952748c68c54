from tests.support.model import Call, Calls, Fail, Gate, Json, Say
from tests.support.passes import agent_with, failures, memory_files, notices, say, settle
from tests.support.waiting import wait_until

ARCHIVED = "archive/reflection_"


def elements(fold="The move came up.", **more):
    return {"fold": fold, "chain": "Boxes.", "flame": "Worry.", "anchor": "The list."} | more


def reflecting(letta, script, interval, fields=None):
    return agent_with(letta, script, fields, reflection_enabled=True, reflection_interval=interval)


def test_a_reflection_covers_every_conversation_and_reaches_later_prompts(stack, letta, script):
    script.on_schema("n25", Json(elements(thought="Ask how the packing went.")))
    agent = reflecting(letta, script, 3)
    other = letta.conversations.create(agent_id=agent.id)
    say(letta, agent, "first remark")
    list(letta.conversations.messages.create(other.id, input="second remark"))
    settle(stack, agent, "n25")
    assert not script.schema_requests("n25")

    say(letta, agent, "third remark")
    settle(stack, agent, "n25")
    (asked,) = script.schema_requests("n25")
    assert all(f"{nth} remark" in asked.last for nth in ("first", "second", "third"))
    ((path, text),) = memory_files(stack, agent, ARCHIVED).items()
    assert all(f"The {name}: " in text for name in ("Fold", "Chain", "Flame", "Anchor"))
    assert [(n.path, n.content) for n in notices(stack, agent, "reflection")] == [(path, text)]
    assert "Ask how the packing went." in str(memory_files(stack, agent, "subconscious/"))

    say(letta, agent, "fourth remark")
    assert "The move came up." in script.requests[-1].system
    assert script.requests[-1].text.count("The move came up.") == 1
    assert not any("The move" in str(message) for message in letta.agents.messages.list(agent.id))


def test_only_the_users_own_messages_count(stack, letta, script):
    imported = [{"role": "user", "content": f"imported {n}"} for n in range(5)]
    agent = reflecting(letta, script, 2, {"initial_message_sequence": imported})
    script.then(Call("ask", id="call-1"), Say("Done."))
    tools = [{"name": "ask"}]
    letta.agents.messages.create(agent.id, input="one", client_tools=tools)
    result = {"type": "tool", "tool_call_id": "call-1", "tool_return": "fine", "status": "success"}
    letta.agents.messages.create(agent.id, messages=[{"type": "approval", "approvals": [result]}])
    letta.agents.messages.create(agent.id, messages=[{"role": "system", "content": "A timer rang."}])
    settle(stack, agent, "n25")
    assert not script.schema_requests("n25")

    # Two at once step over the interval.
    letta.agents.messages.create(
        agent.id, messages=[{"role": "user", "content": t} for t in ("two", "three")]
    )
    settle(stack, agent, "n25")
    (asked,) = script.schema_requests("n25")
    assert "imported" not in asked.last


def test_reflections_that_fall_due_together_each_get_a_file(stack, letta, script):
    gate = Gate()
    script.on_schema("n25", Json(elements(), hold=gate))
    agent = reflecting(letta, script, 1)
    for number in range(4):
        say(letta, agent, f"remark {number}")
    gate.open()
    settle(stack, agent, "n25")
    assert len(memory_files(stack, agent, ARCHIVED)) == 4
    assert [request.last.count("remark") for request in script.schema_requests("n25")] == [1] * 4


def test_failures_back_off_leave_no_trace_and_end_in_one_reflection(stack, letta, script):
    blank = Json(dict.fromkeys(elements(), " "))
    script.on_schema("n25", blank, Fail(400))
    agent = reflecting(letta, script, 1)
    for number in range(50):
        say(letta, agent, f"remark {number}")
    wait_until(lambda: failures(stack, agent, "n25"))
    assert len(script.schema_requests("n25")) < 12
    assert not memory_files(stack, agent, ARCHIVED)
    assert script.requests[-1].system == script.requests[0].system
    heard = letta.agents.messages.list(agent.id, limit=500, order="asc")
    assert [m.content for m in heard if m.message_type == "user_message"] == [
        f"remark {n}" for n in range(50)
    ]

    script.on_schema("n25", Json(elements()))
    settle(stack, agent, "n25", timeout=150)
    assert len(memory_files(stack, agent, ARCHIVED)) == 1
    assert script.schema_requests("n25")[-1].last.count("remark") == 50


def test_long_talk_and_a_long_reflection_both_fit_a_small_window(stack, letta, model_server):
    script = model_server.script(window=4096).on_schema("n25", Json(elements("tangled " * 2000)))
    agent = reflecting(letta, script, 4)
    for number in range(4):
        say(letta, agent, f"remark {number} " + "word " * 1500)
    settle(stack, agent, "n25")
    say(letta, agent, "And now?")
    assert script.refused == []
    assert script.schema_requests("n25")[0].last.count("remark") == 4
    assert 0 < len(script.requests[-1].system) - len(script.requests[0].system) < 600


def test_older_reflections_move_out_of_a_full_folder(stack, letta, script):
    agent = reflecting(letta, script, 1)
    old = [{"path": f"{ARCHIVED}2020{n:04}.md", "command": "write", "content": "old"} for n in range(100)]
    script.then(Calls([Call("memory", arguments) for arguments in old]))
    say(letta, agent, "Fill the archive.")
    settle(stack, agent, "n25")
    assert len(memory_files(stack, agent, ARCHIVED)) == 51
    assert len(memory_files(stack, agent, "archive/older/")) == 50


def test_a_large_model_writes_paragraphs_and_the_prompt_has_room_for_them(stack, letta, model_server):
    paragraphs = {name: f"About the {name}. " * 45 + f"End of {name}." for name in elements()}
    script = model_server.script(window=128_000).on_schema("n25", Json(paragraphs))
    agent = reflecting(letta, script, 1)
    say(letta, agent, "A remark")
    settle(stack, agent, "n25")
    (asked,) = script.schema_requests("n25")
    assert "up to 200 words each" in asked.system and "maxLength" not in str(asked.schema)
    say(letta, agent, "And now?")
    assert all(text in script.requests[-1].text for text in paragraphs.values())
