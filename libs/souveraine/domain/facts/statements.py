"""Statements: possible facts that the archivist and reflection find in messages, for the `facts` pass."""

import zlib

from pydantic import BaseModel

from souveraine.domain.messages import text_of
from souveraine.v1.messages_pb2 import Message


class Source(BaseModel):
    """A person's message, as it was when a model read it."""

    message_id: str
    stated_at: float
    checksum: int
    """Of its text, which changes when a part of it is forgotten."""

    @classmethod
    def of(cls, message: Message) -> "Source":
        checksum = zlib.crc32(text_of(message.content).encode())
        return cls(message_id=message.id, stated_at=message.created_at, checksum=checksum)

    def matches(self, message: Message) -> bool:
        return not message.left_out and self.checksum == self.of(message).checksum


class Statement(BaseModel):
    text: str
    source: Source
    exact: bool = True
    """False if the message is not known. `source` is then the oldest that it may have been."""
