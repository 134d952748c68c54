"""Channels: the bodies that add and change one, and its JSON, which never holds the token."""

from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, ConfigDict, Field, model_validator

from souveraine.domain.quiet_hours import parse_quiet_hours
from souveraine.runtime.addresses import host_and_port
from souveraine.store.channels.channels import ChannelRecord
from souveraine.store.conversation.conversations import default_conversation_id
from souveraine_gateway.schemas.common import Body, Json, Name, date

NOTIFYING_KINDS = ("ntfy",)
"""The kinds that only send. They have a topic instead of a paired person."""


def _token(text: str) -> str:
    text = text.strip()
    if not text.isprintable():
        raise ValueError("a token is one line, with no control characters")
    return text


def _api_url(text: str) -> str:
    host_and_port(text := text.strip())
    parts = urlsplit(text)
    if "@" in parts.netloc or "?" in text or "#" in text:
        raise ValueError("it may have no user, password, query or fragment")
    return f"{parts.scheme}://{parts.netloc.lower()}{parts.path.rstrip('/')}"


def _quiet_hours(text: str) -> str:
    return "{:%H:%M}-{:%H:%M}".format(*parse_quiet_hours(text))


class MatrixLogin(Body):
    """In place of a token. The password is used once to get one, and is not kept."""

    user: Name
    password: Annotated[str, Field(min_length=1, max_length=4096, repr=False)]


class ChannelUpdate(Body):
    """A field that is left out stays as it is, and null clears one."""

    model_config = ConfigDict(extra="forbid")
    token: Annotated[str, Field(max_length=4096), AfterValidator(_token)] | None = Field(None, repr=False)
    login: MatrixLogin | None = None
    quiet_hours: Annotated[str, AfterValidator(_quiet_hours)] | None = None

    @model_validator(mode="after")
    def _has_one_way_in(self) -> "ChannelUpdate":
        if self.token and self.login:
            raise ValueError("give a `token` or a `login`, not both")
        return self


class NewChannel(ChannelUpdate):
    kind: Literal["telegram", "matrix", "ntfy"]
    api_url: Annotated[str, AfterValidator(_api_url)] | None = None
    topic: Annotated[str, Field(pattern=r"^[-_A-Za-z0-9]{1,64}$")] | None = None

    @model_validator(mode="after")
    def _fits_its_kind(self) -> "NewChannel":
        if self.kind in NOTIFYING_KINDS:
            if not self.topic:
                raise ValueError(f"the kind {self.kind} needs a `topic`")
        elif not (self.token or self.login):
            raise ValueError(f"the kind {self.kind} needs a `token`")
        elif self.topic:
            raise ValueError(f"the kind {self.kind} is paired, and takes no `topic`")
        return self


def channel_json(record: ChannelRecord, pairing_code: str | None = None) -> Json:
    """Only a digest of the code is stored, so it is shown just when it is made."""
    notifies = record.kind in NOTIFYING_KINDS
    conversation_id = record.conversation_id or default_conversation_id(record.agent_id)
    return {
        "id": record.id,
        "agent_id": record.agent_id,
        "kind": record.kind,
        "name": record.name,
        "api_url": record.api_url,
        "topic": record.chat if notifies else None,
        "paired": record.chat is not None,
        "person": record.sender and {"id": record.sender, "name": record.sender_name},
        "pairing_code": pairing_code,
        "pairing_expires_at": date(record.pairing_expires_at),
        "conversation_id": None if notifies else conversation_id,
        "quiet_hours": record.quiet_hours,
        "healthy": record.last_error is None,
        "last_error": record.last_error,
        "failing_since": date(record.failing_since),
        "last_ok_at": date(record.last_ok_at),
        "created_at": date(record.created_at),
    }
