"""Compaction: a long game is summarised by a cheaper model, with the program's own prompt."""

from tests.support.archivist import digest
from tests.support.model import Say


def test_old_moves_give_way_to_a_summary(letta, script, model_server):
    cheap = model_server.script().on_schema("n100", digest("The party holds the brass key."))
    agent = letta.agents.create(
        model=script.handle,
        compaction_settings={
            "model": cheap.handle,
            "mode": "sliding_window",
            "sliding_window_percentage": 0.5,
            "prompt": "Keep track of what the party carries.",
            "clip_chars": 2000,
        },
    )
    moves = [f"We enter room {number}." for number in range(6)]
    script.then(*(Say(f"Door {number} opens.") for number in range(6)))
    for move in moves:
        letta.agents.messages.create(agent_id=agent.id, input=move)

    result = letta.agents.messages.compact(agent_id=agent.id)
    letta.agents.messages.create(agent_id=agent.id, input="What do we carry?")

    [summarising] = cheap.schema_requests("n100")
    assert "Keep track of what the party carries." in summarising.text and moves[0] in summarising.text
    assert "brass key" in result.summary and result.num_messages_after < result.num_messages_before
    request = script.requests[-1]
    kept = request.texts("assistant")
    assert "brass key" in request.text and "Door 5 opens." in kept and "Door 0 opens." not in kept
    history = letta.agents.messages.list(agent_id=agent.id, order="asc")
    assert [m.content for m in history if m.message_type == "user_message"][:6] == moves
