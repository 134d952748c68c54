"""Processes die; turns finish all the same."""

import shutil
from itertools import groupby

import psutil

from tests.support.chat import ended_run, events, history, kinds, say, spoken, transcript
from tests.support.model import Call, Calls, Gate, Say
from tests.support.waiting import wait_until

REPLY = "one two three four five six"
ONE_WHOLE_EXCHANGE = [("user", "Hi"), ("assistant", REPLY)]


def mid_reply(letta, script):
    """A turn whose model has said two words and waits. Asked again, the model answers at once.

    Read or close the stream: httpx deadlocks if the garbage collector closes one during a request.
    """
    gate = Gate()
    script.then(Say(REPLY, hold=gate, after=2))
    script.fallback = Say(REPLY)
    agent = letta.agents.create(model=script.handle)
    stream = letta.agents.messages.create(agent.id, input="Hi", streaming=True, stream_tokens=True)
    return agent, gate, next(stream), stream


def test_turns_survive_the_death_of_any_one_process(crash_stack, model_server, subtests):
    letta = crash_stack.letta()
    for name in ("turn", "bifrost", "redis", "nats", "memfs", "gateway"):
        with subtests.test(name):
            agent, gate, first, stream = mid_reply(letta, model_server.script())
            crash_stack.kill(name)
            gate.open()
            if name == "gateway":
                stream.close()
                crash_stack.wait_healthy()
                stream = letta.runs.messages.stream(first.run_id, starting_after=first.seq_id)
            chunks = [first, *stream]
            assert chunks[-2].stop_reason == "end_turn"
            assert [c.seq_id for c in chunks] == sorted({c.seq_id for c in chunks})
            assert transcript(letta, agent) == ONE_WHOLE_EXCHANGE
            reply_id = history(letta, agent)[-1].id
            assert spoken(c for c in chunks[:-2] if c.id == reply_id) == REPLY
            crash_stack.wait_healthy()


def cancelled_stream(letta, script):
    agent, _, first, stream = mid_reply(letta, script)
    letta.agents.messages.cancel(agent.id)
    return [first, *stream]


def test_a_turn_finishes_by_itself_after_a_power_cut_that_takes_the_bus_data(new_stack, script):
    stack = new_stack()
    letta = stack.letta()
    script.then(Call("memory", {"command": "ls"}), Say(REPLY, reasoning="Let me see."))
    earlier = letta.agents.create(model=script.handle)
    finished = list(letta.agents.messages.create(earlier.id, input="Hi", streaming=True, stream_tokens=True))
    cancelled = cancelled_stream(letta, script)
    agent, _, first, stream = mid_reply(letta, script)
    stream.close()
    letta.agents.update(agent.id, context_window_limit=20_000)
    stack.kill_all()
    shutil.rmtree(stack.data_dir / "server/nats")
    stack.start()
    assert ended_run(letta, first.run_id, timeout=20).status == "completed"
    assert transcript(letta, agent) == ONE_WHOLE_EXCHANGE
    for chunks in (finished, cancelled):
        for count, seen in enumerate([0, *(chunk.seq_id for chunk in chunks[:-2])]):
            resumed = [*chunks[:count], *letta.runs.messages.stream(chunks[0].run_id, starting_after=seen)]
            assert spoken(resumed) == spoken(chunks)
            assert [kind for kind, _ in groupby(kinds(resumed))] == [
                kind for kind, _ in groupby(kinds(chunks))
            ]
    assert letta.agents.retrieve(agent.id).llm_config.context_window == 20_000


def test_a_worker_given_up_for_dead_cannot_write(crash_stack, script):
    letta = crash_stack.letta()
    agent, gate, first, stream = mid_reply(letta, script)
    stream.close()
    frozen = psutil.Process(crash_stack.pids()["turn"])
    frozen.suspend()
    try:
        second = crash_stack.serve("turn")
        gate.open()
        ended_run(letta, first.run_id)
    finally:
        frozen.resume()
    second.terminate()
    second.wait()
    script.then(Say("Back."))
    say(letta, agent, "Again")
    assert transcript(letta, agent) == [*ONE_WHOLE_EXCHANGE, ("user", "Again"), ("assistant", "Back.")]


def test_calls_open_at_a_crash_get_one_result_each_and_write_once(crash_stack, script):
    letta, gate = crash_stack.letta(), Gate()
    calls = Calls(
        [
            Call("memory", {"command": "append", "path": "system/human", "content": f"Fact {n}"})
            for n in range(3)
        ]
    )
    memfs = psutil.Process(crash_stack.pids()["memfs"])
    script.then(lambda _: (memfs.suspend(), calls)[1], Say("Done.", hold=gate))
    agent = letta.agents.create(model=script.handle)
    stream = letta.agents.messages.create(agent.id, input="Hi", streaming=True)
    try:
        assert next(stream).message_type == "tool_call_message"
        crash_stack.kill("turn")
    finally:
        memfs.resume()
    gate.open()
    assert kinds(stream)[:4] == ["tool_return_message"] * 3 + ["assistant_message"]
    assert letta.agents.blocks.retrieve("human", agent_id=agent.id).value.split("\n")[:3] == [
        f"Fact {n}" for n in range(3)
    ]
    assert not script.refused


def test_cancel_needs_no_worker_and_approvals_expire_across_a_restart(new_stack, script):
    stack = new_stack(SOUVERAINE_CONSCIOUSNESS__APPROVAL_EXPIRY_SECONDS=3)
    letta = stack.letta()
    agent, _, first, stream = mid_reply(letta, script)
    worker = psutil.Process(stack.pids()["turn"])
    worker.suspend()
    try:
        letta.agents.messages.cancel(agent.id)
        chunks = [first, *stream]
    finally:
        worker.resume()
    assert transcript(letta, agent) == [("user", "Hi"), ("assistant", spoken(chunks))]

    script.then(Call("Read", {}))
    letta.agents.messages.create(agent.id, input="Go", client_tools=[{"name": "Read"}])
    stack.kill("turn")
    wait_until(lambda: history(letta, agent)[-1].message_type == "tool_return_message")
    assert say(letta, agent, "Next") == REPLY
    assert "denied" in script.requests[-1].texts("tool")[0]
    http, path = stack.http(), f"/v1/agents/{agent.id}/audit"
    (entry,) = [entry for entry in http.get(path).json() if entry["actor"] == "server"]
    call_id = next(m.tool_call_id for m in history(letta, agent) if m.message_type == "tool_return_message")
    assert (entry["action"], entry["evaluation"]["allowed"]) == ("client:Read", False)
    assert entry["evaluation"]["reason"] == f"Denied: nobody answered in time (call {call_id})"
    assert http.get(f"{path}/verify").json()["valid"]


def test_a_second_gateway_follows_a_turn_and_pings_through_silence(new_stack, script):
    stack = new_stack(SOUVERAINE_SERVER__PING_SECONDS=0.2)
    other = stack.http(base_url=stack.serve("gateway").url, timeout=10)
    _, gate, first, stream = mid_reply(stack.letta(), script)
    with other.stream("POST", f"/v1/runs/{first.run_id}/stream", json={"include_pings": True}) as following:
        seen = []
        for event in events(following):
            seen.append(event)
            if sum(event["message_type"] == "ping" for event in seen) == 4:
                gate.open()
    assert "".join(event.get("content", "") for event in seen) == spoken([first, *stream]) == REPLY


def test_turns_past_a_workers_capacity_wait_their_turn(new_stack, script):
    letta, gate = new_stack(SOUVERAINE_CONSCIOUSNESS__MAX_TURNS=2).letta(), Gate()
    script.fallback = Say(REPLY, hold=gate)
    agents = [letta.agents.create(model=script.handle) for _ in range(4)]
    streams = [letta.agents.messages.create(agent.id, input="Hi", streaming=True) for agent in agents]
    gate.wait_reached(count=2)
    assert sorted(run.status for run in letta.runs.list()) == ["created", "created", "running", "running"]
    gate.open()
    assert [spoken(stream) for stream in streams] == [REPLY] * 4
