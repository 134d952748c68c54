"""The clock was 30 days ahead, and is right again: what was stored meanwhile lies in the future."""

import json
import time

from tests.support.chat import ended_run, say
from tests.support.model import Call, Gate, Say
from tests.support.passes import agent_with, settle
from tests.support.waiting import wait_until

HOUR, DAY = 3600, 86_400
JUMP = 30 * DAY
TIMES = {
    "runs": ["lease_until", "created_at", "completed_at"],
    "passes": ["lease_until", "last_success_at"],
    "tasks": ["created_at"],
    "conversations": ["waiting_until"],
    "agendas": ["look_at", "written_at"],
    "agents": ["resumed_at"],
}


def move_ahead(stack):
    for table, columns in TIMES.items():
        stack.sql(f"UPDATE {table} SET {', '.join(f'{name} = {name} + {JUMP}' for name in columns)}")
    for agent_id, stored in stack.sql("SELECT agent_id, states FROM agendas"):
        states = json.loads(stored)
        for state in states.values():
            if not state["timing"].startswith("once"):
                state |= {key: value + JUMP for key, value in state.items() if key.endswith("_at")}
        stack.sql("UPDATE agendas SET states = ? WHERE agent_id = ?", json.dumps(states), agent_id)


def test_schedules_runs_passes_and_approvals_go_on(new_stack, model_server):
    stack = new_stack(
        SOUVERAINE_SCHEDULES__SHORTEST_INTERVAL_SECONDS="1", SOUVERAINE_CONSCIOUSNESS__LEASE_SECONDS="3"
    )
    letta, http = stack.letta(), stack.http()
    ticking, talking, asking = (model_server.script() for _ in range(3))
    ticker, talker = agent_with(letta, ticking), agent_with(letta, talking)
    asker = agent_with(letta, asking, {"tool_rules": [{"type": "requires_approval", "tool_name": "memory"}]})
    for name, kind, when in (
        ("interval", "interval", "2"),
        ("cron", "cron", "*/2 * * * * *"),
        ("once", "once", "2100-01-01 09:00"),
    ):
        content = f'---\nkind: {kind}\nschedule: "{when}"\n---\nTick.'
        path = f"/v1/agents/{ticker.id}/memory/files/schedules/{name}.md"
        http.put(path, json={"content": content}).raise_for_status()

    def fired():
        listed = http.get(f"/v1/agents/{ticker.id}/schedule").json()["scheduled_messages"]
        return {each["id"]: each["souveraine"]["fire_count"] for each in listed}

    wait_until(lambda: fired()["interval"] and fired()["cron"])
    asking.then(Call("memory", {"command": "ls"}))
    letta.agents.messages.create(asker.id, input="Look")
    say(letta, talker, "First")
    settle(stack, talker, "journal")
    talking.then(Say("Cut off.", hold=(gate := Gate())))
    run_id = letta.agents.messages.create_async(talker.id, input="Second").id
    gate.wait_reached()
    stack.kill_all()
    stack.sql("UPDATE agents SET resumed_at = ?", time.time())
    move_ahead(stack)
    stack.env["SOUVERAINE_CONSCIOUSNESS__APPROVAL_EXPIRY_SECONDS"] = "1"
    stack.start()

    before = fired()
    wait_until(lambda: all(fired()[name] > before[name] + 1 for name in ("interval", "cron")))
    assert fired()["once"] == 0
    assert ended_run(letta, run_id).status == "completed"
    settle(stack, talker, "journal", 30)
    wait_until(lambda: not stack.sql("SELECT 1 FROM conversations WHERE waiting_until IS NOT NULL"))
    assert not stack.sql("SELECT 1 FROM agents WHERE resumed_at > ?", time.time() + HOUR)
