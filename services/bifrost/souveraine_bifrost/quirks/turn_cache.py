"""Spares a long conversation's call from converting the messages that the last one converted.

A turn is found only by its message's bytes, so a message that has changed is converted again.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass

from cachetools import TTLCache

from souveraine.v1.bifrost_pb2 import ChatRequest, EncodedMessages
from souveraine.v1.messages_pb2 import Message
from souveraine_bifrost.quirks.dialect import Dialect
from souveraine_bifrost.quirks.turns import ModelIdentity, Turn, lone_turn

MOST_BYTES = 32 << 20
FEWEST_MESSAGES = 32
_SECONDS = 900
_COPIES, _TURN_BYTES = 2, 700
"""A message is held as it came and as a turn, with about this much besides."""


@dataclass(frozen=True)
class _Kept:
    turns: Mapping[bytes, Message | Turn]
    size: int


_kept: TTLCache[Hashable, _Kept] = TTLCache(MOST_BYTES, _SECONDS, getsizeof=lambda kept: kept.size)


def with_known_turns(
    request: ChatRequest, speaker: ModelIdentity, dialect: Dialect
) -> Sequence[Message | Turn]:
    """The request's messages, with turns in place of those that convert without their neighbours."""
    if (count := len(request.messages)) < FEWEST_MESSAGES:
        return request.messages[:]
    conversation_id = request.messages[count // 2].conversation_id
    key = request.payer.agent_id, conversation_id, speaker.owner, frozenset(speaker.handles), dialect
    earlier = kept.turns if (kept := _kept.pop(key, None)) else {}

    def convert(body: bytes) -> Message | Turn:
        message = Message.FromString(body)
        return lone_turn(message, speaker, dialect) or message

    bodies = EncodedMessages.FromString(request.SerializeToString()).messages[:]
    found = [earlier.get(body) or convert(body) for body in bodies]
    if (size := _COPIES * sum(map(len, bodies)) + _TURN_BYTES * count) <= _kept.maxsize:
        _kept[key] = _Kept(dict(zip(bodies, found, strict=True)), size)
    return found
