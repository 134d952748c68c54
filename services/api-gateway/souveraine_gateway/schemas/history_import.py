"""The body of a history import, and its conversion to stored messages."""

import contextlib
import re
import time
from collections.abc import Sequence
from datetime import datetime, tzinfo
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, SkipValidation

from souveraine.domain.messages import new_message
from souveraine.domain.times import parse_time
from souveraine.errors import Invalid, TooLarge
from souveraine.v1.messages_pb2 import Message
from souveraine_gateway.schemas.common import Body, each_validated
from souveraine_gateway.schemas.inputs import ROLES, Content

MAX_MESSAGES = 50_000

MAX_MESSAGE_BYTES = 2 << 20

_LATEST = 32_503_680_000


def _folded(role: Any) -> Any:
    return role.strip().lower() if isinstance(role, str) else role


class PastMessage(Body):
    role: Annotated[Literal["user", "assistant", "system"], BeforeValidator(_folded)]
    content: str | Content
    name: Annotated[str, Field(max_length=256)] | None = None
    date: str | float | None = None


class History(Body):
    messages: Annotated[list[SkipValidation[PastMessage]], Field(max_length=MAX_MESSAGES)]


def stored_messages(past: Sequence[PastMessage], zone: tzinfo) -> list[Message]:
    messages, sent_at = [], time.time()
    for position, item in enumerate(each_validated(PastMessage, past, "body", "messages")):
        message = new_message(ROLES[item.role], item.content if isinstance(item.content, str) else "")
        if not isinstance(item.content, str):
            message.content.extend(part.part() for part in item.content)
        if not message.content:
            raise Invalid(f"messages.{position}.content is empty")
        if message.ByteSize() > MAX_MESSAGE_BYTES:
            raise TooLarge(f"messages.{position} is longer than {MAX_MESSAGE_BYTES:,} bytes")
        try:
            sent_at = sent_at if item.date in (None, "") else _seconds(str(item.date).strip(), zone)
        except Invalid as error:
            raise Invalid(f"messages.{position}.date: {error}") from error
        message.name, message.created_at = (item.name or "").strip(), sent_at
        messages.append(message)
    return messages


def _seconds(written: str, zone: tzinfo) -> float:
    if re.fullmatch(r"\d{9,10}(\.\d+)?", written):
        return float(written)
    with contextlib.suppress(ValueError, OverflowError):  # The usual form, thirty times as fast.
        moment = datetime.fromisoformat(written)
        if 0 <= (seconds := moment.replace(tzinfo=moment.tzinfo or zone).timestamp()) < _LATEST:
            return seconds
    return parse_time(re.sub(r"[()\[\]]", " ", written), zone).timestamp()
