"""Blocks and passages in Letta's JSON, for the API and for a custom tool's client alike."""

import json
from datetime import UTC, datetime
from typing import Any

from souveraine.domain.blocks import DEFAULT_LIMIT
from souveraine.domain.frontmatter import other_fields
from souveraine.v1.memfs_pb2 import File, Passage


def plain_block_json(identifier: str, shown_label: str, file: File) -> dict[str, Any]:
    """Without the fields by which a client sorts its blocks, such as `project_id`."""
    frontmatter = file.frontmatter
    metadata = other_fields(frontmatter).get("metadata")
    return {
        "id": identifier,
        "label": shown_label,
        "value": file.body,
        "description": frontmatter.description or None,
        "limit": frontmatter.limit or max(DEFAULT_LIMIT, len(file.body)),
        "read_only": file.protected,
        "tags": list(frontmatter.tags.values),
        "metadata": metadata if isinstance(metadata, dict) else {},
    }


def passage_json(passage: Passage) -> dict[str, Any]:
    return {
        "id": passage.id,
        "text": passage.text,
        "tags": list(passage.tags),
        "created_at": datetime.fromtimestamp(passage.created_at, UTC).isoformat(),
        "archive_id": passage.archive_id or None,
        "metadata": json.loads(passage.metadata or "{}"),
    }
