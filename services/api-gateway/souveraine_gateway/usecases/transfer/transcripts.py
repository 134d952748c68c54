"""Converts the messages of a Letta agent file to stored messages. Pure."""

import json
import re
import time
from collections.abc import Collection, Iterable, Sequence

from souveraine.domain.ids import derived_id
from souveraine.domain.messages import inline_send_message_calls, text_of
from souveraine.domain.text import parse_json
from souveraine.errors import Invalid
from souveraine.store.admin.imports import Transcript
from souveraine.store.conversation.conversations import Conversation
from souveraine.v1.messages_pb2 import (
    ROLE_ASSISTANT,
    ROLE_SUMMARY,
    ROLE_SYSTEM,
    ROLE_TOOL,
    ROLE_USER,
    Message,
    Part,
    ToolCall,
)
from souveraine_gateway.schemas.agent_file import FileMessage, FilePart, FileReturn
from souveraine_gateway.schemas.common import Json

_ROLES = {"system": ROLE_SYSTEM, "user": ROLE_USER, "summary": ROLE_SUMMARY}
_SUMMARY_PREFACE = re.compile(r"\ANote: .{0,500}?is a summary of the previous[^:\n]*:\s*", re.DOTALL)


def transcript_of(
    conversation: Conversation,
    entries: Iterable[FileMessage],
    in_context: Collection[str] | None,
    *,
    packed: bool,
) -> Transcript:
    """Ids follow from the conversation's and the entry's, so that a second copy names the same messages.

    With `packed`, texts may be in Letta's envelopes. With no `in_context`, everything is in the context.
    """
    reader, marked = _Reader(conversation.id, packed), set(in_context or ())
    messages, kept, seen, moment = [], set(), set(), time.time()
    for entry in entries:
        if entry.id in seen:
            raise Invalid("two of an agent's messages have the same id")
        seen.add(entry.id)
        moment = entry.created_at.timestamp() if entry.created_at else moment
        for number, message in enumerate(reader.read(entry)):
            message.id, message.created_at = (
                derived_id("message", conversation.id, entry.id, str(number)),
                moment,
            )
            messages.append(message)
            if in_context is None or entry.id in marked:
                kept.add(message.id)
    return Transcript(conversation, messages, kept)


class _Reader:
    """Converts entries in order. It remembers calls, since a result names only its call's id."""

    def __init__(self, conversation_id: str, packed: bool) -> None:
        self._conversation_id = conversation_id
        self._packed = packed
        self._calls: dict[str, tuple[str, str] | None] = {}
        """Each call's step and tool, or None if it has become the text of its reply."""

    def read(self, entry: FileMessage) -> list[Message]:
        if entry.role in ("tool", "function"):
            returns = entry.tool_returns or [FileReturn()]
            return [result for each in returns if (result := self._result(entry, each)) is not None]
        if entry.role == "approval" and not entry.tool_calls:
            # An answer to a request for approval. The tool's result that follows says the same.
            return []
        message = self._incoming(entry) if entry.role in _ROLES else self._reply(entry)
        return [message] if message.content or message.tool_calls or message.reasoning else []

    def _incoming(self, entry: FileMessage) -> Message:
        message = Message(role=_ROLES[entry.role], name=entry.name, sender_id=entry.sender_id)
        for part in _parts(entry.content):
            match self._envelope(part.text):
                case {"type": "login" | "heartbeat"}:
                    continue
                case {"type": "user_message", "message": str(text)}:
                    part.text = text
                case {"type": "system_alert" | "system_message" | "summary", "message": str(text)}:
                    part.text, is_summary = _SUMMARY_PREFACE.subn("", text)
                    message.role = ROLE_SUMMARY if is_summary or entry.role == "summary" else ROLE_SYSTEM
            message.content.append(part)
        return message

    def _reply(self, entry: FileMessage) -> Message:
        reply = Message(
            role=ROLE_ASSISTANT,
            name=entry.name,
            model=entry.model,
            step_id=derived_id("step", self._conversation_id, entry.id),
            reasoning="\n".join(part.reasoning for part in entry.content if part.reasoning),
            tool_calls=[
                ToolCall(id=c.id, name=c.function.name, arguments=c.function.arguments)
                for c in entry.tool_calls
            ],
        )
        self._calls |= dict.fromkeys(call.id for call in reply.tool_calls)
        if self._packed and inline_send_message_calls(reply):
            # Beside `send_message`, plain text was the agent thinking to itself.
            reply.reasoning = "\n".join(filter(None, [reply.reasoning, text_of(_parts(entry.content))]))
        else:
            reply.content.extend(_parts(entry.content))
        self._calls |= {call.id: (reply.step_id, call.name) for call in reply.tool_calls}
        return reply

    def _result(self, entry: FileMessage, returned: FileReturn) -> Message | None:
        call_id = returned.tool_call_id or entry.tool_call_id
        if (call := self._calls.get(call_id, ("", entry.name))) is None:
            return None
        result = Message(role=ROLE_TOOL, tool_call_id=call_id, step_id=call[0], name=call[1])
        result.content.extend(_parts(returned.func_response or entry.content))
        result.failed = returned.status == "error"
        match self._envelope(text_of(result.content)):
            case {"status": "OK" | "Failed" as status, "message": value}:
                del result.content[:]
                result.content.add(
                    text=value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
                )
                result.failed |= status == "Failed"
        return result

    def _envelope(self, text: str) -> Json | None:
        """Letta's JSON envelope, if the text is one. Its `time` tells it from JSON that someone typed."""
        if not (self._packed and text.startswith("{") and '"time"' in text):
            return None
        try:
            envelope: Json = parse_json(text)
        except Invalid:
            return None
        return envelope if "time" in envelope else None


def _parts(content: Sequence[FilePart]) -> list[Part]:
    return [
        _image(part.source) if part.type == "image" else Part(text=part.text)
        for part in content
        if part.type == "image" or (part.type == "text" and part.text)
    ]


def _image(source: Json) -> Part:
    """An inline image as a part. A URL stays text, since a provider would fetch it."""
    url = str(source.get("url") or "")
    if data := source.get("data"):
        return Part(image_url=f"data:{source.get('media_type') or 'image/png'};base64,{data}")
    return Part(image_url=url) if url.startswith("data:image/") else Part(text=f"[image {url or 'left out'}]")
