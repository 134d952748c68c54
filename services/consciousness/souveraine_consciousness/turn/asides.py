"""What varies by turn. It travels beside the user's message, so that the system message can stay the same."""

from collections.abc import Awaitable, Callable
from datetime import datetime
from zoneinfo import ZoneInfo

from souveraine.v1.messages_pb2 import Message
from souveraine_consciousness.inbox.hearing import surfaced_thought
from souveraine_consciousness.turn.recall import recall
from souveraine_consciousness.turn.situation import Situation


async def _time(situation: Situation, heard: Message) -> str:
    sent = datetime.fromtimestamp(heard.created_at, ZoneInfo(situation.claim.agent.config.timezone))
    return f"{sent:%a %Y-%m-%d %H:%M %Z}"


ASIDES: list[Callable[[Situation, Message], Awaitable[str]]] = [
    _time,
    recall,
    surfaced_thought,
]
"""The user waits for these, and a turn that is taken over after a crash may ask them again."""


async def aside_for(situation: Situation, heard: Message) -> str:
    return "\n".join(filter(None, [await aside(situation, heard) for aside in ASIDES]))
