import re
import time
from datetime import datetime

import pytest
from letta_client import BadRequestError, NotFoundError, UnprocessableEntityError

from tests.support.git import store_unchecked
from tests.support.model_steps import Call, Gate, Say
from tests.support.schedules import listed, use
from tests.support.waiting import wait_until

HELLO = [{"role": "user", "content": "Water the ferns"}]
YEARLY = {"type": "recurring", "cron_expression": "0 9 1 1 *"}


def soon(seconds=0):
    return {"type": "one-time", "scheduled_at": (time.time() + seconds) * 1000}


def said(letta, conversation_id, text):
    """The types of the stored messages that hold the text."""
    messages = letta.conversations.messages.list(conversation_id, order="asc", limit=200)
    return [m.message_type for m in messages if text in str(getattr(m, "content", ""))]


def test_lettas_routes(letta, agent):
    messages = [
        {"role": "system", "content": "Be brief"},
        {"role": "user", "content": "---\nkind: once\n---\nHello", "name": "Ada"},
    ]
    routes = letta.agents.schedule
    first = routes.create(agent.id, messages=messages, schedule=YEARLY, max_steps=3)
    second = routes.create(agent.id, messages=HELLO, schedule={"scheduled_at": 4102444800000})
    assert second.next_scheduled_at == "2100-01-01T00:00:00+00:00"

    found = routes.retrieve(first.id, agent_id=agent.id)
    assert [m.model_dump(exclude_none=True) for m in found.message.messages] == messages
    assert (found.schedule.cron_expression, found.message.max_steps) == ("0 9 1 1 *", 3)
    assert found.next_scheduled_time == first.next_scheduled_at

    page = routes.list(agent.id, limit="1")
    gone = page.scheduled_messages[0].id
    assert page.has_next_page and routes.delete(gone, agent_id=agent.id).success
    rest = routes.list(agent.id, after=gone)
    assert [gone, *(m.id for m in rest.scheduled_messages)] == sorted([first.id, second.id])
    for call in (routes.retrieve, routes.delete):
        with pytest.raises(NotFoundError):
            call(gone, agent_id=agent.id)


def test_bad_requests_name_the_cause(letta, agent):
    for body, cause in [
        ({"schedule": {"cron_expression": "61 * * * *"}}, "bad minute"),
        ({"schedule": {"cron_expression": "* * * * * *"}}, "shortest interval is 60"),
        ({"schedule": soon(-3600)}, "in the past"),
        ({"schedule": {}}, "either"),
        ({"messages": []}, "messages"),
        ({"messages": [{"role": "user", "content": "x" * 40_000}]}, "32000"),
        ({"callback_url": "done"}, "callback_url"),
    ]:
        with pytest.raises((BadRequestError, UnprocessableEntityError), match=cause):
            letta.agents.schedule.create(agent.id, **{"messages": HELLO, "schedule": YEARLY} | body)
    assert letta.agents.schedule.list(agent.id).scheduled_messages == []


def test_a_reminder_waits_for_the_live_turn_and_comes_to_its_conversation(letta, http, agent, script):
    conversation, gate = letta.conversations.create(agent_id=agent.id), Gate()
    create = Call("schedule", {"command": "create", "prompt": "Tea is ready", "in_seconds": 1, "cron": ""})
    script.then(create, Say("I will.", hold=gate), Say("Watered."), Say("Your tea!"))
    stream = letta.conversations.messages.create(conversation.id, input="Remind me")
    gate.wait_reached()
    # One that is due later, in another conversation, fires meanwhile.
    letta.agents.schedule.create(agent.id, messages=HELLO, schedule=soon(1.5))
    wait_until(lambda: said(letta, agent.id, "Watered."))
    assert said(letta, agent.id, "Water the ferns") == ["user_message"]
    assert said(letta, conversation.id, "Tea is ready") == []

    gate.open()
    list(stream)
    wait_until(lambda: said(letta, conversation.id, "Your tea!"))
    assert said(letta, conversation.id, "Tea is ready") == ["system_message"]
    # Recalled lines may stand between the two, once the schedule's file has been indexed.
    note = script.requests[-1].texts("user")[-1]
    assert re.fullmatch(r"<context>.*UTC\n(.*\n)?Your schedule tea-is-ready.*</context>", note, re.DOTALL)
    assert listed(http, agent)["scheduled_messages"] == []
    assert len(letta.runs.list(agent_id=agent.id).items) == 3


def test_a_firing_waits_for_a_pending_call(letta, agent, script):
    script.then(Call("ask", id="call-1"), Say("Marker."), Say("Thanks."), Say("Watered."))
    letta.agents.messages.create(agent.id, input="Hi", client_tools=[{"name": "ask"}])
    letta.agents.schedule.create(agent.id, messages=HELLO, schedule=soon())
    other = letta.agents.create(model=script.handle)
    letta.agents.schedule.create(other.id, messages=HELLO, schedule=soon(1))
    wait_until(lambda: said(letta, other.id, "Marker."))
    assert said(letta, agent.id, "Water the ferns") == []

    answer = {"type": "tool", "tool_call_id": "call-1", "tool_return": "Yes", "status": "success"}
    letta.agents.messages.create(agent.id, messages=[{"type": "approval", "approvals": [answer]}])
    wait_until(lambda: said(letta, agent.id, "Watered."))


def test_the_tool_updates_triggers_and_deletes(letta, http, agent, script):
    def call(command, **arguments):
        return use(letta, agent, script, command=command, name="Morning News", **arguments)

    letta.agents.update(agent.id, timezone="Asia/Tokyo")
    assert "at 09:00 (Asia/Tokyo), and so on" in call("create", prompt="Read the news", cron="0 9 * * *")
    assert "already exists" in call("create", prompt="Other", in_seconds=60)
    assert "shortest interval" in call("update", every_seconds=5)
    assert "only one" in call("update", every_seconds=500, at="9:00")
    call("update", enabled=False, prompt="Read the paper")
    assert "morning-news (cron 0 9 * * *), next never (disabled): Read the paper" in call("list")

    call("trigger")
    wait_until(lambda: said(letta, agent.id, "OK."))
    assert said(letta, agent.id, "Read the paper") == ["system_message"]
    assert listed(http, agent)["scheduled_messages"][0]["souveraine"]["fire_count"] == 1
    call("delete")
    assert call("list") == "No schedules."


def test_files_are_the_truth_and_a_broken_one_is_named_and_kept(stack, letta, http, agent, script):
    def write(name, header):
        content = f"---\r\n{header}\r\n---\r\nFeed the cat\r\n"
        use(letta, agent, script, "memory", command="write", path=f"schedules/{name}", content=content)

    store_unchecked(stack, agent.id, {"schedules/bad.md": "---\nkind: once\nschedule: 03/04/2031\n---\nGo"})
    write("daily", "Kind: CRON\r\nschedule: 0 9 * * *")
    [problem] = listed(http, agent)["problems"]
    assert problem["path"] == "schedules/bad.md" and "day first or month first" in problem["problem"]
    assert "schedules/bad.md is broken" in use(letta, agent, script, command="list")

    letta.agents.update(agent.id, timezone="Asia/Tokyo")
    [daily] = listed(http, agent)["scheduled_messages"]
    assert datetime.fromisoformat(daily["next_scheduled_time"]).hour == 0

    write("late", "kind: once\r\nschedule: 2 Jan 2020 9am")
    wait_until(lambda: said(letta, agent.id, "OK."))
    assert said(letta, agent.id, "Feed the cat") == ["system_message"]
    wait_until(lambda: "late" not in use(letta, agent, script, "memory", command="ls", path="schedules"))
    assert listed(http, agent)["problems"] == [problem]


def test_each_fires_once_across_a_power_cut_with_three_workers(new_stack, script):
    stack = new_stack(
        SOUVERAINE_SCHEDULES__SHORTEST_INTERVAL_SECONDS="1", SOUVERAINE_SCHEDULES__MAX_PER_AGENT="1"
    )
    letta = stack.letta()
    agents = [letta.agents.create(model=script.handle) for _ in range(6)]
    # With the worker frozen, nothing but the commits says that there are schedules.
    worker = next(process for process in stack.processes() if process.pid == stack.pids()["turn"])
    worker.suspend()
    for agent in agents:
        letta.agents.schedule.create(agent.id, messages=HELLO, schedule=soon(1))
    with pytest.raises(BadRequestError, match="may have 1 schedules"):
        letta.agents.schedule.create(agents[0].id, messages=HELLO, schedule=YEARLY)
    stack.kill_all()
    stack.start()
    for _ in range(2):
        stack.serve("turn")

    ticking = letta.agents.create(model=script.handle)
    every_second = {"type": "recurring", "cron_expression": "* * * * * *"}
    ticks = letta.agents.schedule.create(ticking.id, messages=HELLO, schedule=every_second)
    wait_until(lambda: len(said(letta, ticking.id, "OK.")) >= 4, 60)
    letta.agents.schedule.delete(ticks.id, agent_id=ticking.id)
    for agent in agents:
        assert said(letta, agent.id, "Water the ferns") == ["user_message"]
        assert said(letta, agent.id, "OK.") == ["assistant_message"]


def test_a_schedule_whose_conversation_is_not_the_agents_is_reported(letta, http, agent, script):
    own, other = (letta.conversations.create(agent_id=each.id).id for each in (agent, letta.agents.create()))
    for name, home in {"own": own, "default": "default", "other": other, "none": "conv-1"}.items():
        content = f"---\nkind: cron\nschedule: 0 9 1 1 *\nconversation_id: {home}\n---\nGo\n"
        url = f"/v1/agents/{agent.id}/memory/files/schedules/{name}.md"
        http.put(url, json={"content": content}).raise_for_status()
    problems = {each["path"]: each["problem"] for each in listed(http, agent)["problems"]}
    assert sorted(problems) == ["schedules/none.md", "schedules/other.md"]
    assert "no conversation 'conv-1'" in problems["schedules/none.md"]
    assert "no conversation 'conv-1'" in use(letta, agent, script, command="list")
