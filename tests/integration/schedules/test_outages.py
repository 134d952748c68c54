"""A firing is done only when its turn has succeeded, or the person has its text."""

import pytest

from tests.support.aster import AsterState
from tests.support.channels import telegram_bot
from tests.support.chat import events, history
from tests.support.model import Call, Fail, Gate, Say
from tests.support.schedules import notices, remind
from tests.support.waiting import wait_until

DOWN = Fail(401, "the provider is down")


@pytest.fixture
def hasty(reused_stack):
    return reused_stack(SOUVERAINE_SCHEDULES__PATIENCE_SECONDS=6)


def files(stack, agent):
    return AsterState(stack, agent).files("schedules")


def statuses(stack, agent):
    return [
        s for (s,) in stack.sql("SELECT status FROM runs WHERE agent_id = ? ORDER BY created_at", agent.id)
    ]


def texts(stack, agent):
    return [m.content for m in history(stack.letta(), agent) if getattr(m, "content", None)]


def own_text(stack, agent):
    """Waits until a reminder's text is in the conversation and on the event streams, and its file is gone."""
    wait_until(lambda: notices(stack, agent) and not files(stack, agent))
    [text] = notices(stack, agent)
    assert texts(stack, agent).count(text) == 1
    fired = stack.http().get("/v1/fired-reminders", params={"agent_id": agent.id}).json()
    [sent] = [one for one in fired if one["outcome"] == "sent_by_server"]
    assert sent["text"] == text and f": {sent['reminder']}\n\n(Sent" in text
    return text


def test_it_is_tried_again_across_a_power_cut_without_doubling_its_message(crash_stack, script):
    stack, script.fallback = crash_stack, DOWN
    agent = stack.letta().agents.create(model=script.handle)
    remind(stack, agent, "Pills", reminder=None)
    wait_until(lambda: statuses(stack, agent).count("failed") >= 2)
    stack.kill_all()
    assert files(stack, agent) == ["schedules/pills.md"]
    script.fallback = Say("Take your pills.")
    stack.start()
    wait_until(lambda: not files(stack, agent), 60)
    assert texts(stack, agent) == ["Your schedule pills is due. Act on it now:\nPills", "Take your pills."]
    assert script.requests[-1].text.count("is due") == 1 and notices(stack, agent) == []


def test_it_follows_a_message_that_came_between_its_tries(stack, letta, agent, script):
    script.fallback = lambda request: Say("Hello.") if request.last.endswith("Hi") else DOWN
    remind(stack, agent, "Pills")
    wait_until(lambda: statuses(stack, agent)[-1:] == ["failed"])
    letta.agents.messages.create(agent.id, input="Hi")
    script.fallback = Say("Take your pills.")
    wait_until(lambda: not files(stack, agent))
    assert [text[:13] for text in texts(stack, agent)] == ["Hi", "Hello.", "Your schedule", "Take your pil"]


def test_the_text_comes_if_the_model_stays_down(hasty, script):
    script.fallback = DOWN
    agent = hasty.letta().agents.create(model=script.handle)
    with hasty.http() as http, telegram_bot(http, agent.id) as bot:
        bot.pair()
        with http.stream("GET", f"/v1/agents/{agent.id}/events") as stream:
            remind(hasty, agent, "Pills at once")
            assert any(e.get("content", "").startswith("Reminder: Pills at once") for e in events(stream))
        bot.person.wait_for("Reminder: Pills at once")
        assert "the provider is down" in own_text(hasty, agent) and len(bot.person.texts) == 2
    assert set(statuses(hasty, agent)) == {"failed"} and len(statuses(hasty, agent)) <= 8
    script.fallback = Say("Good.")
    hasty.letta().agents.messages.create(agent.id, input="Done")
    assert "Reminder: Pills at once" in script.requests[-1].text


def test_the_text_comes_if_the_model_hangs_and_no_late_reply_follows(hasty, script):
    script.then(Say("Too late.", hold=(gate := Gate())))
    agent = hasty.letta().agents.create(model=script.handle)
    remind(hasty, agent, "Pills")
    assert "has not answered" in own_text(hasty, agent)
    gate.wait_abandoned()
    assert statuses(hasty, agent) == ["failed"]


def test_the_text_names_the_last_failure_if_time_runs_out_during_a_try(hasty, script):
    script.then(DOWN, Say("Too late.", hold=Gate()))
    agent = hasty.letta().agents.create(model=script.handle)
    remind(hasty, agent, "Pills")
    assert "the provider is down" in own_text(hasty, agent)


def test_the_text_comes_past_an_abandoned_call_and_a_task_still_gets_its_turn(hasty, script):
    letta = hasty.letta()
    script.then(Call("ask", id="call-1"), Say("Thanks."), Say("Summed up."))
    agent = letta.agents.create(model=script.handle)
    letta.agents.messages.create(agent.id, input="Hi", client_tools=[{"name": "ask"}])
    remind(hasty, agent, "Pills")
    remind(hasty, agent, "Sum up the day", reminder=None)
    remind(hasty, agent, "Check in", reminder=False, urgency=0)
    wait_until(lambda: len(notices(hasty, agent)) == 2 and len(files(hasty, agent)) == 2)
    told = sorted(text.partition("\n")[0] for text in notices(hasty, agent))
    assert told == ["Reminder: Pills", "Scheduled for now: Sum up the day"]

    answer = {"type": "tool", "tool_call_id": "call-1", "tool_return": "Yes", "status": "success"}
    letta.agents.messages.create(agent.id, messages=[{"type": "approval", "approvals": [answer]}])
    wait_until(lambda: not files(hasty, agent))
    assert "Summed up." in texts(hasty, agent) and len(notices(hasty, agent)) == 2
    assert not script.refused and "Pills" not in script.requests[1].text


def test_the_text_comes_if_the_agent_is_over_its_cap(reused_stack, script):
    stack = reused_stack(SOUVERAINE_SCHEDULES__PATIENCE_SECONDS=1, SOUVERAINE_SOUL__AGENT_TOKENS_PER_DAY=1)
    agent = stack.letta().agents.create(model=script.handle)
    stack.letta().agents.messages.create(agent.id, input="Hi")
    remind(stack, agent, "Pills")
    assert "the cap is 1" in own_text(stack, agent) and len(script.requests) == 1


def test_a_check_in_that_keeps_failing_is_reported_without_its_text(hasty, script):
    script.fallback = DOWN
    agent = hasty.letta().agents.create(model=script.handle)
    remind(hasty, agent, "Ponder in private", reminder=False)
    [report] = wait_until(lambda: notices(hasty, agent))
    assert report.startswith("The schedule ponder failed") and "private" not in report


@pytest.mark.parametrize(("reminder", "shown"), [(False, []), (True, ["Pills"])])
def test_no_reply_is_never_shown(stack, letta, agent, script, reminder, shown):
    script.then(Say("NO_REPLY\n"))
    remind(stack, agent, "Pills", reminder=reminder)
    wait_until(lambda: statuses(stack, agent) == ["completed"])
    [run] = letta.runs.list(agent_id=agent.id).items
    streamed = [
        m.content for m in letta.runs.messages.stream(run.id) if m.message_type == "assistant_message"
    ]
    assert "NO_REPLY" in script.requests[0].last and texts(stack, agent)[1:] == streamed == shown
    letta.agents.messages.create(agent.id, input="Hi")
    assert script.requests[1].texts("assistant") == (shown or ["NO_REPLY"])
