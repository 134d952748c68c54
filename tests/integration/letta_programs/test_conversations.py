"""Conversations: a travel agent plans two trips apart, with one memory."""

from tests.support.model import Call, Say


def send(letta, conversation, text):
    stream = letta.conversations.messages.create(
        conversation.id, messages=[{"role": "user", "content": text}]
    )
    return "".join(chunk.content for chunk in stream if chunk.message_type == "assistant_message")


def spoken(messages):
    return [m.content for m in messages if m.message_type in ("user_message", "assistant_message")]


def test_two_trips_share_memory_but_not_messages(letta, script):
    agent = letta.agents.create(
        model=script.handle,
        memory_blocks=[{"label": "human", "value": "Travels light."}],
        tools=["memory_insert"],
    )
    oslo = letta.conversations.create(agent_id=agent.id, summary="Oslo")
    rome = letta.conversations.create(agent_id=agent.id, summary="Rome")
    script.then(
        Call("memory_insert", {"label": "human", "new_string": "Never flies."}),
        Say("Take the ferry."),
        Say("Take the sleeper."),
        Say("Take the coach."),
    )

    assert send(letta, oslo, "Get me to Oslo without a plane.") == "Take the ferry."
    assert send(letta, rome, "And Rome?") == "Take the sleeper."

    request = script.requests[-1]
    assert "Never flies." in request.system
    assert len(request.texts("user")) == 1 and request.texts("assistant") == []

    cheaper = letta.conversations.fork(rome.id)
    send(letta, cheaper, "Anything cheaper?")

    assert script.requests[-1].texts("assistant") == ["Take the sleeper."]
    assert spoken(letta.conversations.messages.list(rome.id, order="asc")) == [
        "And Rome?",
        "Take the sleeper.",
    ]
    assert spoken(letta.conversations.messages.list(cheaper.id, order="asc"))[-1] == "Take the coach."
    assert {c.id for c in letta.conversations.list(agent_id=agent.id)} == {oslo.id, rome.id, cheaper.id}
