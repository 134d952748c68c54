"""Several agents: an editor asks its reporters by their tags, and hands the result to the printer."""

import json
import uuid

from tests.support.model import Call, Say
from tests.support.waiting import wait_until


def test_a_supervisor_gathers_from_its_workers(letta, model_server):
    editing, sport, weather, printing = (model_server.script() for _ in range(4))
    reporter = f"reporter-{uuid.uuid4()}"
    workers = [letta.agents.create(model=script.handle, tags=[reporter]) for script in (sport, weather)]
    printer = letta.agents.create(model=printing.handle)
    tools = [
        letta.tools.list(name=name).items[0].id
        for name in ("send_message_to_agents_matching_tags", "send_message_to_agent_async")
    ]
    editor = letta.agents.create(model=editing.handle, tool_ids=tools)
    sport.then(Say("The home side won."))
    weather.then(Say("Snow is coming."))
    editing.then(
        Call(
            "send_message_to_agents_matching_tags",
            {"message": "Your headline?", "match_all": [reporter], "match_some": []},
        ),
        Call("send_message_to_agent_async", {"message": "Lead with the snow.", "other_agent_id": printer.id}),
        Say("The paper is done."),
    )

    letta.agents.messages.create(agent_id=editor.id, input="Make today's paper.")
    wait_until(lambda: letta.runs.list(agent_id=printer.id, statuses=["completed"]).items)

    assert all("Your headline?" in script.requests[0].last for script in (sport, weather))
    assert {reply["agent_id"]: reply["response"] for reply in json.loads(editing.requests[1].last)} == {
        workers[0].id: ["The home side won."],
        workers[1].id: ["Snow is coming."],
    }
    [request] = printing.requests
    assert "Lead with the snow." in request.last and editor.id in request.last
    [heard] = [m for m in letta.agents.messages.list(printer.id) if m.message_type == "system_message"]
    assert heard.sender_id == editor.id and "Lead with the snow." in heard.content
