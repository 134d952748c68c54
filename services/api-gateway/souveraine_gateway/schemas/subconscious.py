"""Inbox items and Aster's ledgers as JSON."""

import re
from datetime import datetime, tzinfo
from pathlib import PurePosixPath

from souveraine.domain import inbox
from souveraine.v1.memfs_pb2 import File
from souveraine_gateway.schemas.common import Json, date

_ENTRY = re.compile(r"(?:[-*+]\s+)?(?:\[(\d{4}-\d\d-\d\d[^\]]*)\]\s*)?(.*)")


def inbox_item_json(item: inbox.InboxItem) -> Json:
    return {
        "id": item.id,
        "content": item.content,
        "source": item.source,
        "priority": item.priority,
        "date": date(item.date),
    }


def ledger_json(file: File, zone: tzinfo) -> Json:
    lines = [] if file.problem else [line.strip() for line in file.body.split("\n")]
    entries = (_ENTRY.match(line) for line in lines if line and not line.startswith("#"))
    name = PurePosixPath(file.path).stem
    return {
        "id": name,
        "name": name,
        "path": file.path,
        "description": file.frontmatter.description,
        "entries": [
            {"date": entry[1], "written_at": _moment(entry[1], zone), "content": entry[2]}
            for entry in entries
            if entry
        ],
        "problem": file.problem or None,
    }


def _moment(written: str | None, zone: tzinfo) -> str | None:
    """Aster writes the agent's local time, without its zone."""
    try:
        return datetime.strptime(written or "", "%Y-%m-%d %H:%M").replace(tzinfo=zone).isoformat()
    except ValueError:
        return None
