"""Images: a gardener sends a photograph, and asks about it again later."""

import base64

from tests.support.model import Say

PHOTO = base64.standard_b64encode(b"\x89PNG\r\n\x1a\n" + bytes(64)).decode()


def test_a_photograph_stays_in_the_conversation(letta, script, agent):
    script.then(Say("That is mildew."), Say("Yes, on the left leaf."))
    content = [
        {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PHOTO}},
        {"type": "text", "text": "What is on my rose?"},
    ]

    letta.agents.messages.create(agent_id=agent.id, messages=[{"role": "user", "content": content}])
    letta.agents.messages.create(agent_id=agent.id, input="Are you sure?")

    assert [request.images for request in script.requests] == [[f"data:image/png;base64,{PHOTO}"]] * 2
    assert "What is on my rose?" in script.requests[0].last
    history = letta.agents.messages.list(agent_id=agent.id, order="asc")
    image, text = next(m.content for m in history if m.message_type == "user_message")
    assert (image.source.data, text.text) == (PHOTO, "What is on my rose?")
