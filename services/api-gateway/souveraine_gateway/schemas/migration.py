"""The batches in which `souveraine migrate` sends another server's data."""

from typing import Annotated

from pydantic import Field

from souveraine_gateway.schemas.agent_file import Entry
from souveraine_gateway.schemas.common import Body, Moment, Name
from souveraine_gateway.schemas.listed_messages import ListedMessage
from souveraine_gateway.schemas.passages import ArchivedPassage, NewArchive


class SourceConversation(Entry):
    id: Name
    agent_id: str = ""
    summary: str | None = None
    description: str | None = None
    archived: bool = False
    created_at: Moment | None = None
    in_context_message_ids: list[str] | None = None


class MessageBatch(Body):
    conversation: SourceConversation
    messages: Annotated[list[ListedMessage], Field(max_length=20_000)]


class SourcePassage(ArchivedPassage):
    id: Annotated[str, Field(pattern=r"^passage-[A-Za-z0-9-]{1,100}$")]


class SourceArchive(NewArchive):
    id: Annotated[str, Field(pattern=r"^archive-[A-Za-z0-9-]{1,100}$")]


class PassageBatch(Body):
    passages: Annotated[list[SourcePassage], Field(max_length=500)]
    archive: SourceArchive | None = None
