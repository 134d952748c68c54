"""Scheduling: a greenhouse is checked once soon, and seeds are ordered every year."""

import time

from tests.support.model import Say
from tests.support.waiting import wait_until


def test_a_message_comes_when_it_is_due(letta, script, agent):
    script.then(Say("The vents are shut."))
    yearly = letta.agents.schedule.create(
        agent_id=agent.id,
        schedule={"type": "recurring", "cron_expression": f"0 9 1 {(time.gmtime().tm_mon + 5) % 12 + 1} *"},
        messages=[{"role": "user", "content": "Order seeds."}],
    )
    letta.agents.schedule.create(
        agent_id=agent.id,
        schedule={"type": "one-time", "scheduled_at": int((time.time() + 1) * 1000)},
        messages=[{"role": "user", "content": "Check the vents."}],
    )

    [run] = wait_until(lambda: letta.runs.list(agent_id=agent.id, statuses=["completed"]).items, 90)

    [request] = script.requests
    assert "Check the vents." in request.last
    replies = [m.content for m in letta.runs.messages.list(run.id) if m.message_type == "assistant_message"]
    assert replies == ["The vents are shut."]
    kept = letta.agents.schedule.retrieve(yearly.id, agent_id=agent.id)
    assert kept.message.messages[0].content == "Order seeds." and kept.next_scheduled_time

    letta.agents.schedule.delete(yearly.id, agent_id=agent.id)
    wait_until(lambda: not letta.agents.schedule.list(agent_id=agent.id).scheduled_messages)
