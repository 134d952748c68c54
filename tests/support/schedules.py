"""Listing an agent's schedules, and calling its schedule tool."""

from tests.support.model_steps import Call, Say


def use(letta, agent, script, tool="schedule", **arguments):
    """Has the agent call a tool. Returns what it was told."""
    script.then(Call(tool, arguments), Say("Done."))
    messages = letta.agents.messages.create(agent.id, input="Do it").messages
    return next(m.tool_return for m in messages if m.message_type == "tool_return_message")


def listed(http, agent):
    return http.get(f"/v1/agents/{agent.id}/schedule").json()
