import time

from tests.support.lists import ids, new_user
from tests.support.model import Call, Gate, Say
from tests.support.waiting import wait_until


def test_feedback_is_kept_and_filters_steps(stack, script):
    letta, _ = new_user(stack)
    agent = letta.agents.create(model=script.handle)
    good, bad, plain = (
        letta.agents.messages.create(agent.id, input=text).messages[-1].step_id for text in "abc"
    )
    assert letta.steps.feedback.create(good, feedback="positive").feedback == "positive"
    letta.steps.feedback.create(bad, feedback="negative")
    letta.steps.feedback.create(bad, tags=["rude"])
    assert (letta.steps.retrieve(bad).feedback, letta.steps.retrieve(bad).tags) == ("negative", ["rude"])

    assert ids(letta.steps.list(feedback="positive", limit=1)) == [good]
    assert ids(letta.steps.list(has_feedback=True, limit=1)) == [bad, good]
    assert ids(letta.steps.list(has_feedback=False)) == [plain]
    assert ids(letta.steps.list(tags=["rude", "slow"])) == [bad]
    letta.steps.feedback.create(good, feedback=None)
    assert ids(letta.steps.list(has_feedback=True)) == [bad]


def test_forgetting_cleans_feedback_and_names_the_settings_that_it_leaves(letta, http, script):
    rule = {"type": "run_first", "tool_name": "look_up", "args": {"topic": "lupus"}}
    agent, other = (letta.agents.create(model=script.handle) for _ in range(2))
    steps = [
        letta.agents.messages.create(each.id, input="Hi").messages[-1].step_id for each in (agent, other)
    ]
    for step in steps:
        letta.steps.feedback.create(step, tags=["missed her lupus", "slow"])
    letta.agents.update(agent.id, tool_rules=[rule], compaction_settings={"prompt": "Dwell on lupus."})
    report = http.post(
        f"/v1/agents/{agent.id}/forget", json={"text": "lupus"}, timeout=300
    ).raise_for_status()
    cleaned, untouched = (letta.steps.retrieve(step).tags for step in steps)
    assert "lupus" not in str(cleaned) and "slow" in cleaned and "missed her lupus" in untouched
    assert "compaction_settings" in report.text and "tool_rules" in report.text


def test_timings_and_traces_follow_what_the_run_did(letta, script, agent):
    gate = Gate()
    script.then(Call("memory", {"command": "ls"}), Say("Done.", hold=gate))
    sent = time.time_ns()
    run = letta.agents.messages.create_async(agent.id, input="Look")
    wait_until(lambda: len(script.requests) == 2, 60)
    held = time.time_ns()
    assert len(letta.runs.trace.retrieve(run.id)) == 3
    released = time.time_ns()
    gate.open()
    wait_until(lambda: letta.runs.retrieve(run.id).completed_at, 60)

    calling, answering = letta.runs.steps.list(run.id, order="asc")
    first, second = (letta.steps.metrics.retrieve(step.id) for step in (calling, answering))
    assert sent < first.step_start_ns < first.step_start_ns + first.step_ns < second.step_start_ns < held
    assert 0 < first.tool_execution_ns < first.step_ns and second.tool_execution_ns is None
    assert released < second.llm_request_start_ns + second.llm_request_ns < time.time_ns()

    root, step, tool, last = spans = letta.runs.trace.retrieve(run.id)
    assert [span["SpanName"] for span in spans] == ["run", "agent_step", "execute_tool", "agent_step"]
    assert (tool["ParentSpanId"], tool["SpanAttributes"]["tool_name"]) == (step["SpanId"], "memory")
    assert (last["ParentSpanId"], last["Duration"]) == (root["SpanId"], second.step_ns)
    assert ids(letta.steps.list(agent_id=agent.id, trace_ids=[root["TraceId"]])) == [answering.id, calling.id]
    assert letta.runs.trace.retrieve(run.id, limit=1) == [root]

    [choice] = letta.steps.trace.retrieve(calling.id).response_json["choices"]
    assert choice["message"]["tool_calls"][0]["function"]["name"] == "memory"
