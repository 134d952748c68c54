"""Looking in on the background: the inbox and Aster's ledgers."""

import re
from pathlib import PurePosixPath
from typing import Annotated

from fastapi import Query

from souveraine.domain import inbox
from souveraine.v1.memfs_pb2 import File
from souveraine_gateway.context import OwnedAgent, Visiting, new_router
from souveraine_gateway.wire.common import Json, OrderedPaging, date

router = new_router("subconscious")

_ENTRY = re.compile(r"(?:[-*+]\s+)?(?:\[(\d{4}-\d\d-\d\d[^\]]*)\]\s*)?(.*)")


@router.get("/agents/{agent_id}/inbox")
async def read_inbox(visit: Visiting, agent: OwnedAgent) -> Json:
    memory = await visit.gateway.memory(agent).read(inbox.FILES)
    boxes = inbox.boxes_in(memory.files)
    items = {path: [i for i in box.items if path == inbox.SENT or not i.done] for path, box in boxes.items()}
    for item in items.pop(inbox.OVERFLOW):
        items[inbox.box_for(item)].append(item)
    shown = {PurePosixPath(path).stem: list(map(_item_json, each)) for path, each in items.items()}
    return {**shown, "problems": [box.problem for box in boxes.values() if box.problem]}


@router.get("/agents/{agent_id}/ledgers")
async def list_ledgers(
    visit: Visiting, agent: OwnedAgent, paging: Annotated[OrderedPaging, Query()]
) -> list[Json]:
    ledgers = await visit.gateway.memory(agent).subconscious.read(patterns=["ledger/*.md"])
    return paging.of([_ledger_json(file) for file in ledgers.files])


def _item_json(item: inbox.Item) -> Json:
    return {
        "id": item.id,
        "content": item.content,
        "source": item.source,
        "priority": item.priority,
        "date": date(item.date),
    }


def _ledger_json(file: File) -> Json:
    lines = [] if file.problem else [line.strip() for line in file.body.split("\n")]
    entries = (_ENTRY.match(line) for line in lines if line and not line.startswith("#"))
    name = PurePosixPath(file.path).stem
    return {
        "id": name,
        "name": name,
        "path": file.path,
        "description": file.frontmatter.description,
        "entries": [{"date": entry[1], "content": entry[2]} for entry in entries if entry],
        "problem": file.problem or None,
    }
