"""Messages as Letta's lists show them, put back together as an agent file would hold them. Pure."""

from collections.abc import Sequence

from pydantic import Field

from souveraine_gateway.schemas.agent_file import (
    Entry,
    FileCall,
    FileFunction,
    FileMessage,
    FilePart,
    FileReturn,
    Parts,
)
from souveraine_gateway.schemas.common import Moment

_ROLES = {
    "system_message": "system",
    "user_message": "user",
    "summary_message": "summary",
    "reasoning_message": "assistant",
    "assistant_message": "assistant",
    "tool_call_message": "assistant",
    "approval_request_message": "assistant",
    "tool_return_message": "tool",
}


class ListedCall(FileFunction):
    tool_call_id: str


class ListedReturn(Entry):
    tool_call_id: str = ""
    status: str = "success"
    tool_return: Parts = Field(default_factory=list)


class ListedMessage(ListedReturn):
    id: str
    message_type: str
    date: Moment | None = None
    name: str = ""
    otid: str = ""
    content: Parts = Field(default_factory=list)
    reasoning: str = ""
    summary: str = ""
    tool_call: ListedCall | None = None
    tool_calls: list[ListedCall] = Field(default_factory=list)
    tool_returns: list[ListedReturn] = Field(default_factory=list)


def regrouped(listed: Sequence[ListedMessage]) -> list[FileMessage]:
    """Pieces with one id are one message. Kinds that only repeat or announce others are left out."""
    # Letta opens a conversation with its compiled prompt, which nobody sent and so has no otid.
    if listed and listed[0].message_type == "system_message" and not listed[0].otid:
        listed = listed[1:]
    entries: dict[str, FileMessage] = {}
    for piece in (piece for piece in listed if piece.message_type in _ROLES):
        head = {
            "id": piece.id,
            "role": _ROLES[piece.message_type],
            "name": piece.name,
            "created_at": piece.date,
        }
        entry = entries.setdefault(piece.id, FileMessage.model_validate(head))
        entry.content += [*piece.content, FilePart(text=piece.summary, reasoning=piece.reasoning)]
        calls = piece.tool_calls or filter(None, [piece.tool_call])
        entry.tool_calls += [FileCall(id=call.tool_call_id, function=call) for call in calls]
        if entry.role == "tool":
            entry.tool_returns += [
                FileReturn(tool_call_id=each.tool_call_id, status=each.status, func_response=each.tool_return)
                for each in piece.tool_returns or [piece]
            ]
    return list(entries.values())
