"""Rules for tool calls that wait for a client. Clients rely on the wording of these errors."""

from collections.abc import Sequence

from souveraine.domain.messages import tool_result
from souveraine.errors import Invalid
from souveraine.v1.messages_pb2 import NOT_RUN_DENIED, WAIT_CLIENT, Approval, Message, ToolCall

CANNOT_ASK = "this call needs a person's approval, which cannot be asked for here; it has not run"


def check_answers(waiting: Sequence[ToolCall], approvals: Sequence[Approval]) -> None:
    """Raises `Invalid` unless there is exactly one answer for each waiting call."""
    expected, received = sorted(call.id for call in waiting), sorted(a.tool_call_id for a in approvals)
    if expected != received:
        raise Invalid(f"Invalid tool call IDs. Expected {expected}, but received {received}.")


def results_from_answers(reply: Message, approvals: Sequence[Approval]) -> list[Message]:
    """Turns a client's answers into tool results. An approved server call has none until it has run."""
    calls = {call.id: call for call in reply.tool_calls}
    results = []
    for approval in approvals:
        call = calls[approval.tool_call_id]
        if approval.HasField("result"):
            result = tool_result(reply, call, "", failed=approval.result.failed)
            result.content.extend(approval.result.content)
            results.append(result)
        elif not approval.decision.approve:
            reason = approval.decision.reason or "no reason given"
            text = f"The user denied this call: {reason}"
            results.append(tool_result(reply, call, text, failed=True, not_run=NOT_RUN_DENIED))
        elif call.wait == WAIT_CLIENT:
            text = "The client approved but sent no result."
            results.append(tool_result(reply, call, text, failed=True, not_run=NOT_RUN_DENIED))
    return results
