"""Letta's passages and archives: their bodies, queries and JSON."""

import json
import time
from typing import Annotated, Literal

from pydantic import Field

from souveraine.domain.ids import new_id
from souveraine.store.agent.archives import Archive
from souveraine.v1.memfs_pb2 import Passage
from souveraine_gateway.schemas.common import (
    MAX_PAGE,
    AscendingPaging,
    Body,
    GivenName,
    Json,
    Moment,
    Paging,
    Tags,
    date,
)


class NewPassage(Body):
    text: Annotated[str, Field(min_length=1)]
    tags: Tags | None = None
    created_at: Moment | None = None

    def passage(self) -> Passage:
        created_at = self.created_at.timestamp() if self.created_at else time.time()
        return Passage(id=new_id("passage"), text=self.text, tags=self.tags or (), created_at=created_at)


class PassageQuery(AscendingPaging):
    order: Literal["asc", "desc"] = "asc"
    ascending: bool = True
    search: str | None = None

    def is_descending(self) -> bool:
        return self.order == "desc" or not self.ascending


class NewArchive(Body):
    name: GivenName
    description: str | None = None


class ArchiveUpdate(Body):
    name: GivenName | None = None
    description: str | None = None


class ArchiveQuery(Paging):
    name: str | None = None
    agent_id: str | None = None


class ArchivedPassage(NewPassage):
    metadata: Json | None = None

    def passage(self) -> Passage:
        passage = super().passage()
        passage.metadata = json.dumps(self.metadata) if self.metadata else ""
        return passage


class Batch(Body):
    passages: Annotated[list[ArchivedPassage], Field(min_length=1, max_length=MAX_PAGE)]


def archive_json(archive: Archive) -> Json:
    return {
        "id": archive.id,
        "name": archive.name,
        "description": archive.description,
        "created_at": date(archive.created_at),
        "updated_at": date(archive.updated_at),
    }
