"""What a list shows of a conversation. It is read from the messages each time, so it forgets when they do."""

from dataclasses import dataclass

from sqlalchemy import Connection, Select, bindparam, select

from souveraine.domain.messages import has_images, text_of
from souveraine.domain.scrubber import PLACEHOLDER
from souveraine.store.db.schema import messages
from souveraine.v1.messages_pb2 import LEFT_OUT_WITHDRAWN, ROLE_ASSISTANT, ROLE_USER, Message

_LOOKED_AT = 20
_ROW = messages.c
_OWN = select(_ROW.body).where(_ROW.conversation_id == bindparam("conversation_id"))
_OLDEST = _OWN.where(_ROW.role == ROLE_USER).order_by(_ROW.number)
_NEWEST = _OWN.where(_ROW.role.in_([ROLE_USER, ROLE_ASSISTANT])).order_by(_ROW.number.desc())


@dataclass(frozen=True)
class Preview:
    opening: str
    """The first words of the user's."""
    latest: str


def preview(connection: Connection, conversation_id: str) -> Preview:
    return Preview(*(_first_words(connection, query, conversation_id) for query in (_OLDEST, _NEWEST)))


def _first_words(connection: Connection, query: Select[bytes], conversation_id: str) -> str:
    # The first nearly always serves, and a message may hold megabytes of images.
    for some in (query.limit(1), query.offset(1).limit(_LOOKED_AT)):
        for body in connection.scalars(some, {"conversation_id": conversation_id}).all():
            message = Message.FromString(body)
            text = text_of(message.content).strip() or ("An image" if has_images(message) else "")
            if text and text != PLACEHOLDER and message.left_out != LEFT_OUT_WITHDRAWN:
                return text
    return ""
