"""Builds the context note from its parts."""

from collections.abc import Awaitable, Callable
from datetime import datetime
from zoneinfo import ZoneInfo

from souveraine.v1.messages_pb2 import Message
from souveraine_consciousness.turn import no_reply
from souveraine_consciousness.turn.context import TurnContext
from souveraine_consciousness.turn.context_note.attachments import attached_files
from souveraine_consciousness.turn.context_note.recall import recall
from souveraine_consciousness.turn.context_note.thought import surfaced_thought


async def _may_say_nothing(turn: TurnContext, user_message: Message) -> str:
    return no_reply.hint(turn.claim.run)


async def _time(turn: TurnContext, user_message: Message) -> str:
    sent = datetime.fromtimestamp(user_message.created_at, ZoneInfo(turn.claim.agent.config.timezone))
    return f"{sent:%a %Y-%m-%d %H:%M %Z}"


_PARTS: list[Callable[[TurnContext, Message], Awaitable[str]]] = [
    _may_say_nothing,
    _time,
    attached_files,
    recall,
    surfaced_thought,
]
"""The user waits for these, and a turn that is taken over after a crash may ask them again."""


async def build_context_note(turn: TurnContext, user_message: Message) -> str:
    return "\n".join(filter(None, [await part(turn, user_message) for part in _PARTS]))
