"""Client-side tools: the program reads its own thermometers when the agent asks."""

import json

from tests.support.model import Call, Calls, Say

READINGS = {"cellar": "11 degrees", "attic": "29 degrees"}
THERMOMETER = {
    "name": "read_thermometer",
    "description": "Read the temperature of a room.",
    "parameters": {"type": "object", "properties": {"room": {"type": "string"}}, "required": ["room"]},
}


def run_locally(call):
    room = json.loads(call.arguments)["room"]
    return {
        "type": "tool",
        "tool_call_id": call.tool_call_id,
        "tool_return": READINGS.get(room, "no such room"),
        "status": "success" if room in READINGS else "error",
    }


def test_the_program_answers_calls_until_the_agent_is_done(letta, script):
    agent = letta.agents.create(model=script.handle, model_settings={"parallel_tool_calls": True})
    cellar, attic, shed = (Call("read_thermometer", {"room": room}) for room in ("cellar", "attic", "shed"))
    script.then(Calls([cellar, attic]), shed, Say("In the cellar."))

    messages = [{"role": "user", "content": "Where should the cheese go?"}]
    while True:
        response = letta.agents.messages.create(agent.id, messages=messages, client_tools=[THERMOMETER])
        if response.stop_reason.stop_reason != "requires_approval":
            break
        messages = [
            {"type": "approval", "approvals": list(map(run_locally, response.messages[-1].tool_calls))}
        ]

    assert response.messages[-1].content == "In the cellar."
    assert all("read_thermometer" in request.tool_names for request in script.requests)
    *readings, failure = script.requests[-1].texts("tool")
    assert readings == ["11 degrees", "29 degrees"] and "no such room" in failure
    history = letta.agents.messages.list(agent_id=agent.id, order="asc")
    stored = [r for m in history if m.message_type == "tool_return_message" for r in m.tool_returns]
    assert [result.status for result in stored] == ["success", "success", "error"]
    assert "read_thermometer" not in [tool.name for tool in letta.agents.tools.list(agent_id=agent.id)]
