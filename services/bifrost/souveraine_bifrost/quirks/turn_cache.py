"""Spares a long conversation's call from converting the messages that the last one converted."""

from collections.abc import Sequence

from souveraine.runtime.conversion_cache import ConversionCache
from souveraine.v1.bifrost_pb2 import ChatRequest, EncodedMessages
from souveraine.v1.messages_pb2 import Message
from souveraine_bifrost.quirks.dialect import Dialect
from souveraine_bifrost.quirks.turns import ModelIdentity, Turn, lone_turn

FEWEST_MESSAGES = 32

_turns = ConversionCache[Message | Turn](32 << 20, copies=2, overhead=700)


def with_known_turns(
    request: ChatRequest, speaker: ModelIdentity, dialect: Dialect
) -> Sequence[Message | Turn]:
    """The request's messages, with turns in place of those that convert without their neighbours."""
    if (count := len(request.messages)) < FEWEST_MESSAGES:
        return request.messages[:]
    conversation_id = request.messages[count // 2].conversation_id
    key = request.payer.agent_id, conversation_id, speaker.owner, frozenset(speaker.handles), dialect

    def convert(body: bytes) -> Message | Turn:
        message = Message.FromString(body)
        return lone_turn(message, speaker, dialect) or message

    bodies = EncodedMessages.FromString(request.SerializeToString()).messages[:]
    return _turns.converted(key, bodies, convert)
