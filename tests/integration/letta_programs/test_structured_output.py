"""Structured output: a wine is scored as JSON, by a schema or through a tool's arguments."""

import json

from pydantic import BaseModel

from tests.support.model import Call, Json, Say

SCORE_WINE = '''
def score_wine(points: int, note: str):
    """Give a wine its score.

    Args:
        points (int): From 50 to 100.
        note (str): How it tastes.
    """
    print("Scored")
    return
'''


class Score(BaseModel, extra="forbid"):
    points: int
    note: str


def test_a_schema_holds_until_it_is_taken_away(letta, script, agent):
    schema = {"name": "score", "schema": Score.model_json_schema(), "strict": True}
    wanted = {"type": "json_schema", "json_schema": schema}
    letta.agents.update(agent.id, model_settings={"provider_type": "openai", "response_format": wanted})
    script.on_schema("score", Json({"points": 91, "note": "Plums"}))

    response = letta.agents.messages.create(agent_id=agent.id, input="Score the Rioja.")

    assert Score.model_validate_json(response.messages[-1].content) == Score(points=91, note="Plums")
    [request] = script.schema_requests("score")
    assert request.schema == schema["schema"] | {"title": "score"}
    stored = letta.agents.retrieve(agent.id).api_model_settings.response_format
    assert stored.json_schema["schema"] == schema["schema"]

    letta.agents.update(agent.id, response_format=None)
    script.then(Say("With lamb."))
    response = letta.agents.messages.create(agent_id=agent.id, input="What goes with it?")

    assert response.messages[-1].content == "With lamb."
    assert "response_format" not in script.requests[-1] and "Plums" in script.requests[-1].text


def test_a_tools_arguments_are_the_answer(letta, script):
    tool = letta.tools.upsert(source_code=SCORE_WINE)
    agent = letta.agents.create(
        model=script.handle, tool_ids=[tool.id], tool_rules=[{"type": "exit_loop", "tool_name": tool.name}]
    )
    script.then(Call("score_wine", {"points": 84, "note": "Thin"}))

    letta.agents.messages.create(agent_id=agent.id, input="Score the house red.")

    [request] = script.requests
    [offered] = [t["function"] for t in request.tools if t["function"]["name"] == "score_wine"]
    assert offered["parameters"]["required"] == ["points", "note"]
    stored = {m.message_type: m for m in letta.agents.messages.list(agent_id=agent.id)}
    assert json.loads(stored["tool_call_message"].tool_call.arguments) == {"points": 84, "note": "Thin"}
    assert stored["tool_return_message"].status == "success"
