"""Letta's blocks, which are memory files here."""

import json
import uuid
from typing import Annotated

from pydantic import Field

from souveraine.blocks import TREE_LABEL, path_of
from souveraine.ids import derived_id
from souveraine.v1 import memfs_pb2
from souveraine.v1.memfs_pb2 import File, Frontmatter, Listing
from souveraine_gateway.wire.common import Body, Json, Name, Tags

REPORTED_LIMIT = 100_000
"""For a block that has no limit: clients expect a number."""


class BlockFields(Body):
    description: str | None = None
    limit: Annotated[int, Field(ge=0, le=1_000_000_000)] | None = None
    read_only: bool | None = None
    tags: Tags | None = None
    metadata: Json | None = None

    def frontmatter(self) -> Frontmatter:
        return Frontmatter(
            description=self.description or None,
            read_only=self.read_only,
            limit=self.limit,
            tags=None if self.tags is None else memfs_pb2.Tags(values=self.tags),
            other=None if self.metadata is None else json.dumps({"metadata": self.metadata or None}),
        )


class NewBlock(BlockFields):
    label: Name
    value: str = ""

    def file(self) -> File:
        return File(path=path_of(self.label), body=self.value, frontmatter=self.frontmatter())


class BlockUpdate(BlockFields):
    label: Name | None = None
    value: str | None = None


def block_id(agent_id: str, label: str) -> str:
    """Begins as the agent's id does, so that a block can be found from its id with no table of blocks."""
    own = uuid.UUID(derived_id("", agent_id, label)[1:])
    return f"block-{uuid.UUID(bytes=uuid.UUID(agent_id.removeprefix('agent-')).bytes[:8] + own.bytes[8:])}"


def block_json(identifier: str, label: str, file: File) -> Json:
    frontmatter = file.frontmatter
    metadata = json.loads(frontmatter.other or "{}").get("metadata")
    return {
        "id": identifier,
        "label": label,
        "value": file.body,
        "description": frontmatter.description or None,
        "limit": frontmatter.limit or max(REPORTED_LIMIT, len(file.body)),
        "read_only": file.protected,
        "tags": list(frontmatter.tags.values),
        "metadata": metadata if isinstance(metadata, dict) else {},
    }


def tree_file(listing: Listing) -> File:
    lines = [entry.path + "/" * entry.is_folder for entry in listing.entries]
    body = "\n".join(lines + ["(more not shown)"] * listing.truncated)
    description = Frontmatter(description="The files in this agent's memory")
    return File(path=path_of(TREE_LABEL), body=body, frontmatter=description, protected=True)
