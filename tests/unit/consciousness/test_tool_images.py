import pytest

from souveraine.domain.messages import has_images, new_message, text_of, tool_result
from souveraine.v1.messages_pb2 import ROLE_ASSISTANT, ROLE_USER
from souveraine_consciousness.turn.step.window import fit


@pytest.mark.parametrize(("size", "counts"), [(10, [*range(1, 21), 10, 11]), (4_500_000, [1, 2, 3, 4, 2, 3])])
def test_a_prompt_holds_the_newest_screenshots_and_the_users_own_image(size, counts):
    messages = [new_message(ROLE_USER, "Find this.")]
    messages[0].content.add(image_url="data:own")
    for number, count in enumerate(counts):
        reply = new_message(ROLE_ASSISTANT)
        reply.step_id = str(number)
        result = tool_result(reply, reply.tool_calls.add(id=str(number), name="screenshot"), "[image 1]")
        result.content.add(image_url="x" * size)
        messages += [reply, result]
        own, *others = fit(messages, 1_000_000).messages
        assert has_images(own) and [*filter(has_images, others)] == messages[2::2][-count:]
    assert "no longer shown" in text_of(others[1].content) and has_images(messages[2])
