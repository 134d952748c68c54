from tests.support.model import Fail, Say
from tests.support.passes import agent_with, say

IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "aGk="}}


def test_an_image_that_the_model_refuses_does_not_end_the_conversation(letta, script):
    refusal = Fail(400, "Invalid content type. image_url is only supported by certain models.")
    script.fallback = lambda request: refusal if "image_url" in str(request.messages) else Say("I see none.")
    agent = agent_with(letta, script)
    say(letta, agent, [{"type": "text", "text": "What is this?"}, IMAGE])
    say(letta, agent, "Never mind.")
    assert "an image that you cannot see" in str(script.requests[-1].messages)
