"""Finds what the agent and its passes wrote about forgotten messages, in words of their own."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime

from souveraine.core.memory.agent_memory import AgentMemory
from souveraine.domain.text import parse_json
from souveraine.errors import Invalid
from souveraine.v1.messages_pb2 import Message

_PATTERN = "archive/**/reflection_*.md"
_NAME = re.compile(r"reflection_(\d{8}_\d{6})_(\d+)\.md$")
"""When it fell due, and the number of the last message that it covers."""
_SAVED_ARGUMENTS = {
    "memory": ("content",),
    "core_memory_append": ("content",),
    "archival_memory_insert": ("content",),
    "memory_insert": ("new_string", "new_str", "insert_text"),
    "schedule": ("prompt",),
}


def saved_by_tools(forgotten: Sequence[Message]) -> Iterator[str]:
    """The texts that these replies added to the memory. A whole file may hold older things, so it stays."""
    for call in (call for message in forgotten for call in message.tool_calls):
        with suppress(Invalid):
            arguments = parse_json(call.arguments) if call.name in _SAVED_ARGUMENTS else None
            if isinstance(arguments, dict) and arguments.get("command", "append") in ("append", "create"):
                texts = (arguments.get(name) for name in _SAVED_ARGUMENTS[call.name])
                yield from (text for text in texts if isinstance(text, str))


async def reflections_on(memory: AgentMemory, forgotten: Sequence[Message]) -> list[str]:
    """The text of the first reflection after each message. No reflection covers imported messages."""
    if not (said := [message for message in forgotten if message.run_id]):
        return []
    files = (await memory.read(patterns=[_PATTERN])).files
    made = sorted((name[1], int(name[2]), file.body) for file in files if (name := _NAME.search(file.path)))
    found = []
    for message in said:
        # The time is compared too, since an imported agent's messages are numbered anew.
        moment = f"{datetime.fromtimestamp(message.created_at, UTC):%Y%m%d_%H%M%S}"
        found += [text for due, number, text in made if due >= moment and number >= message.number][:1]
    return list(dict.fromkeys(found))
