"""Listing an agent's schedules, and calling its schedule tool."""

import time

from souveraine.v1.events_pb2 import Notice
from tests.support.model_steps import Call, Say


def use(letta, agent, script, tool="schedule", **arguments):
    """Has the agent call a tool. Returns what it was told."""
    script.then(Call(tool, arguments), Say("Done."))
    messages = letta.agents.messages.create(agent.id, input="Do it").messages
    return next(m.tool_return for m in messages if m.message_type == "tool_return_message")


def remind(stack, agent, text, seconds=0, **keys):
    """Writes the file of a one-time reminder, as a person would."""
    due = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + seconds))
    keys = {"kind": "once", "schedule": due, "reminder": True} | keys
    header = "".join(f"{key}: {value}\n" for key, value in keys.items() if value is not None)
    with stack.http() as http:
        url = f"/v1/agents/{agent.id}/memory/files/schedules/{text.split()[0].lower()}.md"
        http.put(url, json={"content": f"---\n{header}---\n{text}\n"}).raise_for_status()


def notices(stack, agent):
    """What the agent's clients were told about its schedules."""
    rows = stack.sql("SELECT body FROM notices WHERE agent_id = ? ORDER BY number", agent.id)
    thoughts = (Notice.FromString(bytes(body)).surfacing for (body,) in rows)
    return [thought.content for thought in thoughts if thought.source == "schedule"]


def listed(http, agent):
    return http.get(f"/v1/agents/{agent.id}/schedule").json()
