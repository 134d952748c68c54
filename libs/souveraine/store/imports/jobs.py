"""Imports and their items. Nothing of an export is added until all of it has been read and stored here."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from sqlalchemy import (
    JSON,
    Column,
    Connection,
    Double,
    Index,
    Integer,
    Table,
    Text,
    delete,
    func,
    insert,
    select,
    update,
)

from souveraine.domain.imports.items import BATCH_WEIGHT, ITEM, Item, Report
from souveraine.domain.passes import IMPORT
from souveraine.domain.scrubber import Scrubber
from souveraine.errors import NotFound, OverLimit, Unavailable
from souveraine.store.agent import tasks
from souveraine.store.agent.agents import Agent, lock_agent
from souveraine.store.db.engine import Now
from souveraine.store.db.paging import Page, fetch_page
from souveraine.store.db.schema import agents, belongs_to, metadata, required, select_fields

MAX_UNFINISHED = 4
"""For one user."""
SILENT_SECONDS = 60
"""After this long without a sign from its gateway, an import that is being read has failed."""
_AT_ONCE = 20
_CUT_OFF = "the server stopped while it read the file, and nothing was added: send it again"

imports = Table(
    "imports",
    metadata,
    Column("id", Text, primary_key=True),
    belongs_to("agents", "agent_id"),
    required("name", Text),
    required("sha256", Text),
    required("status", Text),
    Column("format", Text),
    # From 0 to 1, of the reading and then again of the adding.
    required("progress", Double),
    required("item_count", Integer),
    required("report", JSON),
    Column("error", Text),
    required("created_at", Double),
    required("updated_at", Double),
    Index("imports_by_agent", "agent_id", "created_at"),
)
import_items = Table(
    "import_items",
    metadata,
    belongs_to("imports", "import_id", primary_key=True),
    Column("number", Integer, primary_key=True, autoincrement=False),
    # An `Item` as JSON.
    required("body", Text),
)
_ROW, _ITEM = imports.c, import_items.c
_UNFINISHED = _ROW.status.in_(("reading", "importing"))


@dataclass(frozen=True)
class Import:
    id: str
    agent_id: str
    name: str
    sha256: str
    status: Literal["reading", "importing", "done", "failed"] = "reading"
    format: str | None = None
    progress: float = 0
    item_count: int = 0
    report: dict[str, Any] = field(default_factory=dict)
    error: str | None = None
    created_at: float = field(default_factory=time.time)


def begin(connection: Connection, agent: Agent, job: Import) -> None:
    lock_agent(connection, agent.id)
    unfinished = select(func.count()).join_from(imports, agents).where(agents.c.user_id == agent.user_id)
    if (connection.scalar(unfinished.where(_UNFINISHED)) or 0) >= MAX_UNFINISHED:
        raise OverLimit(f"one user may have {MAX_UNFINISHED} imports under way; wait for one to end")
    connection.execute(insert(imports).values(**vars(job), updated_at=Now()))


def stage(connection: Connection, import_id: str, first: int, bodies: Sequence[str], progress: float) -> None:
    _while_reading(connection, import_id, progress=progress)
    if rows := [{"import_id": import_id, "number": n, "body": body} for n, body in enumerate(bodies, first)]:
        connection.execute(insert(import_items), rows)


def accept(connection: Connection, job: Import, format_: str | None, count: int, report: Report) -> list[str]:
    """From here on the import is finished whatever happens. Returns the passes to wake."""
    lock_agent(connection, job.agent_id)
    values = {"format": format_, "item_count": count, "report": report.model_dump(), "progress": 0}
    _while_reading(connection, job.id, status="importing", **values)
    return tasks.queue(connection, job.agent_id, "", [IMPORT.name])


def fail(connection: Connection, import_id: str, reason: str) -> None:
    reading = update(imports).where(_ROW.id == import_id, _ROW.status == "reading")
    connection.execute(reading.values(status="failed", error=reason, progress=0))


def stop(connection: Connection, agent_id: str, import_id: str) -> None:
    lock_agent(connection, agent_id)
    this = update(imports).where(_ROW.id == import_id, _ROW.agent_id == agent_id, _UNFINISHED)
    connection.execute(this.values(status="failed", error="it was stopped; import it again to add the rest"))


def cut_off(connection: Connection) -> list[str]:
    silent = select(_ROW.id).where(_ROW.status == "reading", _ROW.updated_at < Now() - SILENT_SECONDS)
    return list(connection.scalars(silent))


def fail_cut_off(connection: Connection) -> None:
    for import_id in cut_off(connection):
        fail(connection, import_id, _CUT_OFF)


def failed_with_items(connection: Connection) -> list[str]:
    has_items = select(_ITEM.number).where(_ITEM.import_id == _ROW.id).exists()
    return list(connection.scalars(select(_ROW.id).where(_ROW.status == "failed", has_items)))


def drop_some_items(connection: Connection, import_id: str) -> bool:
    """Returns whether there were any."""
    own = _ITEM.import_id == import_id
    some = select(_ITEM.number).where(own).order_by(_ITEM.number).limit(_AT_ONCE)
    return bool(connection.execute(delete(import_items).where(own, _ITEM.number.in_(some))).rowcount)


def get_import(connection: Connection, agent_id: str, import_id: str) -> Import:
    query = select_fields(imports, Import).where(_ROW.id == import_id, _ROW.agent_id == agent_id)
    row = connection.execute(query).first()
    if row is None:
        raise NotFound(f"Import {import_id} not found")
    return Import(*row)


def list_imports(connection: Connection, agent_id: str, page: Page) -> list[Import]:
    query = select_fields(imports, Import).where(_ROW.agent_id == agent_id)
    return [Import(**row._asdict()) for row in fetch_page(connection, query, imports, _ROW.created_at, page)]


def oldest_accepted(connection: Connection, agent_id: str) -> Import | None:
    query = select_fields(imports, Import).where(_ROW.agent_id == agent_id, _ROW.status == "importing")
    row = connection.execute(query.order_by(_ROW.created_at).limit(1)).first()
    return Import(*row) if row else None


def next_items(connection: Connection, import_id: str, after: int = -1) -> list[tuple[int, Item]]:
    query = select(_ITEM.number, _ITEM.body).where(_ITEM.import_id == import_id, _ITEM.number > after)
    items, size = [], 0
    with connection.execute(query.order_by(_ITEM.number).limit(_AT_ONCE)) as rows:
        for number, body in rows:
            items.append((number, ITEM.validate_json(body)))
            if (size := size + len(body)) >= BATCH_WEIGHT:
                break
    return items


def advance(connection: Connection, job: Import, through: int, report: Report) -> None:
    """Removes the items that have been added, and ends the import with its last."""
    connection.execute(delete(import_items).where(_ITEM.import_id == job.id, _ITEM.number <= through))
    progress = min(1, (through + 1) / max(job.item_count, 1))
    values = {"report": report.model_dump(), **({"status": "done", "error": None} if progress == 1 else {})}
    connection.execute(update(imports).where(_ROW.id == job.id).values(**values, progress=progress))


def with_items(connection: Connection, agent_id: str) -> list[str]:
    return list(connection.scalars(select(_ROW.id).where(_ROW.agent_id == agent_id, _ROW.status != "done")))


def without_forgotten(item: Item, scrubber: Scrubber) -> Item:
    if item.kind == "chat":
        said = [each.model_copy(update={"text": scrubber.clean(each.text)}) for each in item.messages]
        return item.model_copy(update={"title": scrubber.clean(item.title), "messages": said})
    return item.model_copy(update=scrubber.clean_strings(item.model_dump(include={"text", "companions"})))


def replace_item(connection: Connection, import_id: str, number: int, item: Item) -> None:
    this = update(import_items).where(_ITEM.import_id == import_id, _ITEM.number == number)
    connection.execute(this.values(body=item.model_dump_json()))


def _while_reading(connection: Connection, import_id: str, **values: Any) -> None:
    reading = update(imports).where(_ROW.id == import_id, _ROW.status == "reading")
    if not connection.execute(reading.values(**values, updated_at=Now())).rowcount:
        raise Unavailable("the import was stopped, and nothing was added")
