"""Groups a conversation into steps, the units in which a context is cut. Pure."""

from collections.abc import Sequence

from souveraine.domain.messages import tool_result
from souveraine.v1.messages_pb2 import (
    ROLE_APPROVAL,
    ROLE_TOOL,
    Message,
    ToolCall,
)

Step = list[Message]
"""A message with the results of its calls. These stay or go together."""


def steps_of(messages: Sequence[Message]) -> list[Step]:
    """Puts each result behind its call, wherever it was stored. Providers refuse either without the other."""
    results = {(m.step_id, m.tool_call_id): m for m in messages if m.role == ROLE_TOOL}

    def result_of(message: Message, call: ToolCall) -> Message:
        result = results.get((message.step_id, call.id))
        return tool_result(message, call, "No result.", failed=True) if result is None else result

    return [
        [m, *(result_of(m, call) for call in m.tool_calls)] if m.tool_calls else [m]
        for m in messages
        if m.role not in (ROLE_TOOL, ROLE_APPROVAL)
    ]
