"""Renders and parses journal entries as Markdown. Text is quoted, so it cannot pass for an entry."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime

from souveraine.domain.agent_messages import is_from_agent
from souveraine.domain.credentials import mask
from souveraine.domain.messages import text_of
from souveraine.domain.text import clip, printable_line
from souveraine.errors import Invalid
from souveraine.v1.messages_pb2 import ROLE_ASSISTANT, ROLE_SYSTEM, ROLE_TOOL, ROLE_USER, Message

TOOL_TOKENS = 300
MESSAGE_TOKENS = 1_000_000
"""At most 7 MB once quoted. A history with a file over the size limit could not be imported."""
_ROLES = {ROLE_SYSTEM: "system", ROLE_USER: "user", ROLE_ASSISTANT: "assistant", ROLE_TOOL: "tool"}
_ENTRY = re.compile(
    r"^(?:## [^\n]*\n)?<!-- (\{[^\n]*\}) -->(?:\n|\Z)((?:>[^\n]*(?:\n|\Z))*)\n?", re.MULTILINE
)


@dataclass(frozen=True)
class Entry:
    message_id: str
    conversation_id: str
    role: str
    """`user`, `assistant`, `system`, `agent`, `tool` for a result, or `tool_call`, with its reply's id."""
    name: str
    """The speaker or the tool."""
    created_at: float
    text: str


def utc(seconds: float) -> datetime:
    try:
        return datetime.fromtimestamp(seconds, UTC)
    except (ValueError, OverflowError, OSError) as error:
        raise Invalid(f"{seconds} is not a time between the years 1 and 9999") from error


def entries_of(message: Message) -> list[Entry]:
    """A message's entries. Approvals and summaries have none, since they repeat other messages."""
    if message.role not in _ROLES:
        return []
    text = text_of(message.content)
    most = TOOL_TOKENS if message.role == ROLE_TOOL else MESSAGE_TOKENS
    role = "agent" if is_from_agent(message) else _ROLES[message.role]
    texts = [(role, message.name, clip(mask(text), most))]
    calls = [("tool_call", call.name, clip(mask(call.arguments), TOOL_TOKENS)) for call in message.tool_calls]
    return [
        Entry(message.id, message.conversation_id, role, name, message.created_at, content)
        for role, name, content in (calls if calls and not text else texts + calls)
    ]


def render(entry: Entry) -> str:
    facts = {
        "message": entry.message_id,
        "conversation": entry.conversation_id,
        "role": entry.role,
        "name": entry.name,
        "time": entry.created_at,
    }
    comment = json.dumps(facts, ensure_ascii=False).replace(">", "\\u003e")
    name = printable_line(re.sub(r"[^\w .'@-]", " ", entry.name), 80)
    speaker = f"{name} ({entry.role})" if name else entry.role
    quoted = "".join(f"> {line}\n" if line else ">\n" for line in entry.text.split("\n"))
    return f"## {utc(entry.created_at):%H:%M:%S} {speaker}\n<!-- {comment} -->\n{quoted}\n"


def parse(body: str) -> list[Entry]:
    """The entries in a record's body. Anything else in it, such as an operator's note, is passed over."""
    return [entry for match in _ENTRY.finditer(body) if (entry := _entry(match))]


def start_of_last(body: str) -> int:
    """A place from which `parse` finds only the last entry."""
    return body.rfind("\n<!-- {") + 1


def message_ids(body: str) -> list[str]:
    """The ids of a record's messages, much faster than `parse` gives them."""
    return re.findall(r'"message": *"([^"]*)"', body)


def without_conversation(body: str, conversation_id: str) -> str:
    return rewritten(body, lambda entry: None if entry.conversation_id == conversation_id else entry, str)


def rewritten(body: str, edit: Callable[[Entry], Entry | None], edit_note: Callable[[str], str]) -> str:
    """Passes each entry through `edit`, where None removes it, and any other text through `edit_note`."""
    parts, end = [], 0
    for match in _ENTRY.finditer(body):
        if entry := _entry(match):
            new = edit(entry)
            parts.append(edit_note(body[end : match.start()]))
            if new:
                parts.append(match[0] if new == entry else render(new))
            end = match.end()
    return "".join(parts) + edit_note(body[end:])


def _entry(match: re.Match[str]) -> Entry | None:
    text = "\n".join(line[1:].removeprefix(" ") for line in match[2].removesuffix("\n").split("\n"))
    try:
        facts = json.loads(match[1])
        # JSON can spell half a surrogate pair, which UTF-8 cannot.
        message, conversation, role, name = (
            str(facts[k]).encode(errors="replace").decode()
            for k in ("message", "conversation", "role", "name")
        )
        seconds = float(facts["time"])
        utc(seconds)
        return Entry(message, conversation, role, name, seconds, text)
    except (Invalid, ValueError, KeyError, TypeError, OverflowError, RecursionError):
        return None
