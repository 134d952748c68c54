"""Distilling and stalls, through the real services."""

from tests.support.chat import history, kinds, say, spoken
from tests.support.model import Call, Calls, Fail, Gate, Say

LOG = "".join(f"line {n}: all quiet on this shelf\n" for n in range(6200))
HAYSTACK = f"{LOG[:90_000]}\nThe vault code is 7391.\n{LOG[90_000:]}"
LOOK = Call("memory", {"command": "ls"})
READ_LOG = [{"name": "read_log"}]


def new_agent(letta, script, distilling):
    return letta.agents.create(model=script.handle, extra_body={"_souveraine": {"distilling": distilling}})


def takes_notes(request):
    return "<output>" in request.last


def answer_with(letta, agent, script, text):
    """A turn in which the client's tool returns the text."""
    script.then(Call("read_log", id="call_log"))
    letta.agents.messages.create(agent.id, input="What is the vault code?", client_tools=READ_LOG)
    answer = {"type": "tool", "tool_call_id": "call_log", "tool_return": text, "status": "success"}
    messages = [{"type": "approval", "approvals": [answer]}]
    return spoken(letta.agents.messages.create(agent.id, messages=messages, client_tools=READ_LOG).messages)


def test_200_kb_in_a_4096_window_ends_in_an_answer(letta, model_server):
    script = model_server.script(window=4096)
    script.fallback = lambda request: Say("It is 7391." if "7391" in request.last else "Nothing here.")
    agent = letta.agents.create(model=script.handle)
    assert len(HAYSTACK) > 200_000
    assert answer_with(letta, agent, script, HAYSTACK) == "It is 7391."
    assert sum(map(takes_notes, script.requests)) == 8 and not script.refused
    assert [m.tool_return for m in history(letta, agent) if m.message_type == "tool_return_message"] == [
        HAYSTACK
    ]
    say(letta, agent, "Thanks")
    assert sum(map(takes_notes, script.requests)) == 8
    assert "only 8 of its" in script.requests[-1].text and "all quiet" not in script.requests[-1].text


def test_when_distilling_fails_or_is_off_the_result_is_clipped(letta, model_server):
    for mode, calls in (("auto", 8), ("never", 0)):
        script = model_server.script(window=4096)
        script.fallback = lambda request: Fail(400) if takes_notes(request) else Say("Done.")
        assert answer_with(letta, new_agent(letta, script, mode), script, HAYSTACK) == "Done."
        assert sum(map(takes_notes, script.requests)) == calls
        assert any("characters left out" in text for r in script.requests for text in r.texts("tool"))


def test_auto_leaves_a_small_result_alone(letta, agent, script):
    answer_with(letta, agent, script, "code 12")
    assert [request.texts("tool") for request in script.requests] == [[], ["code 12"]]


def test_always_takes_one_action_and_a_crash_repeats_no_tool(new_stack, script):
    stack = new_stack(
        SOUVERAINE_CONSCIOUSNESS__DISTILLING="always", SOUVERAINE_CONSCIOUSNESS__LEASE_SECONDS=3
    )
    letta, gate = stack.letta(), Gate()
    agent = letta.agents.create(model=script.handle)
    script.then(Calls([LOOK, LOOK]), Say("lost", hold=gate), Say("Two folders."), Say("Done."))
    stream = letta.agents.messages.create(agent.id, input="Look", streaming=True)
    gate.wait_reached()
    stack.kill("turn")
    assert spoken(stream) == "Done."
    assert kinds(history(letta, agent))[-3:] == [
        "tool_call_message",
        "tool_return_message",
        "assistant_message",
    ]
    (observation,) = script.requests[-1].texts("tool")
    assert observation.endswith("Two folders.") and script.requests[0]["parallel_tool_calls"] is False


def test_a_stall_ends_in_an_answer(letta, agent, script):
    script.fallback = lambda request: LOOK if request.tools else Say("I found nothing.")
    assert say(letta, agent, "Look") == "I found nothing."
    assert any("same result" in request.last for request in script.requests)
    assert say(letta, agent, "Again", max_steps=1) == "" and "same result" not in script.requests[-1].text


def test_a_model_that_will_not_stop_calling_is_stopped(letta, agent, script):
    script.fallback = LOOK
    result = letta.agents.messages.create(agent.id, input="Look")
    assert result.stop_reason.stop_reason == "max_steps" and result.usage.step_count < 50
    assert kinds(result.messages)[-1] == "tool_return_message"
