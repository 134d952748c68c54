"""What Letta's agent file has no place for. It goes under an agent's `souveraine`, which Letta ignores."""

import json
import re
from typing import Annotated

from pydantic import Field, field_validator

from souveraine.store.agent.agents import ModelOptions
from souveraine.store.agent.archives import MAX_ATTACHED
from souveraine.v1.memfs_pb2 import File, Passage
from souveraine_gateway.schemas.agents import LlmConfig
from souveraine_gateway.schemas.blocks import BlockFields
from souveraine_gateway.schemas.common import Body, Json, Moment, Name, date
from souveraine_gateway.schemas.identities import NewIdentity

MAX_FILES = 8000
"""With the blocks they must fit the agent's first commit."""
JOURNAL_RECORDS = re.compile(r"journal/\d{4}-\d\d(/|$)", re.IGNORECASE)
"""The server writes these anew from the messages."""


class SavedFile(BlockFields):
    path: str
    body: str
    tags: list[str] | None = None
    fields: Json = Field(default_factory=dict)
    """The rest of its frontmatter."""

    @field_validator("path")
    @classmethod
    def _is_no_record(cls, path: str) -> str:
        if JOURNAL_RECORDS.match(path):
            raise ValueError("only the server writes the journal's records")
        return path

    def file(self) -> File:
        file = File(path=self.path, body=self.body, frontmatter=self.frontmatter())
        file.frontmatter.other = json.dumps(self.fields)
        return file


def saved_file_json(file: File) -> Json:
    frontmatter = file.frontmatter
    optional = {
        "description": frontmatter.description,
        "read_only": frontmatter.read_only,
        "limit": frontmatter.limit and max(frontmatter.limit, len(file.body)),
        "tags": list(frontmatter.tags.values),
        "fields": json.loads(frontmatter.other or "{}"),
    }
    return {"path": file.path, "body": file.body} | {key: value for key, value in optional.items() if value}


class SavedPassage(Body):
    id: Annotated[str, Field(pattern=r"^passage-[A-Za-z0-9-]{1,100}$")]
    text: str
    tags: list[str] = Field(default_factory=list)
    created_at: Moment
    metadata: Json | None = None

    def passage(self) -> Passage:
        return Passage(
            id=self.id,
            text=self.text,
            tags=self.tags,
            created_at=self.created_at.timestamp(),
            metadata=json.dumps(self.metadata) if self.metadata else "",
        )


def saved_passage_json(passage: Passage) -> Json:
    return {
        "id": passage.id,
        "text": passage.text,
        "tags": list(passage.tags),
        "created_at": date(passage.created_at),
        "metadata": json.loads(passage.metadata or "null"),
    }


class SavedArchive(Body):
    id: Annotated[str, Field(pattern=r"^archive-[A-Za-z0-9-]{1,100}$")]
    name: Name
    description: str | None = None
    takes_new_passages: bool = False
    passages: list[SavedPassage] = Field(default_factory=list)


class Extras(Body):
    model_options: ModelOptions | None = None
    """Only what the owner chose, whereas `llm_config` reports what was in force."""
    constitution: Json | None = None
    files: Annotated[list[SavedFile], Field(max_length=MAX_FILES)] = Field(default_factory=list)
    passages: list[SavedPassage] = Field(default_factory=list)
    archives: Annotated[list[SavedArchive], Field(max_length=MAX_ATTACHED)] = Field(default_factory=list)
    original_labels: dict[str, str] = Field(default_factory=dict)
    """For a whole agent, whose own blocks come in its repository."""
    identities: Annotated[list[NewIdentity], Field(max_length=10_000)] = Field(default_factory=list)
    """For a whole agent. An agent file is often passed on, so it holds no one's particulars."""
    left_out: Annotated[list[str], Field(max_length=100)] = Field(default_factory=list)

    @field_validator("model_options")
    @classmethod
    def _within_bounds(cls, options: ModelOptions | None) -> ModelOptions | None:
        if options:
            LlmConfig.model_validate(options.model_dump() | {"max_tokens": options.max_output_tokens})
        return options
