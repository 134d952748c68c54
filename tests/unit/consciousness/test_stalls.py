from souveraine.domain.messages import tool_result
from souveraine.v1.messages_pb2 import Message, ToolCall
from souveraine_consciousness.turn.stalls import StallDetector


def stalls_on(steps, seconds=0):
    stalls = StallDetector()
    for arguments, text in steps:
        reply = Message(tool_calls=[ToolCall(id="a", name="check", arguments=arguments)])
        stalls.note(reply, [tool_result(reply, reply.tool_calls[0], text)], seconds)
    return stalls.stalled


def test_circles_are_stalls_and_polling_is_not():
    assert stalls_on([("{}", "pending")] * 5) and not stalls_on([("{}", "pending")] * 4)
    assert stalls_on([('{"page": 1}', "a"), ('{"page": 2}', "b")] * 3)
    assert not stalls_on([("{}", f"{percent}%") for percent in range(40)])
    assert not stalls_on([("{}", "pending")] * 40, seconds=5)
