"""Keyset paging. Cursors are ids, and `after` always means further along in the requested order."""

from dataclasses import dataclass, replace
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, Select, Table, literal, select, tuple_

from souveraine.errors import NotFound
from souveraine.store.db.engine import upsert
from souveraine.store.db.schema import tombstones


@dataclass(frozen=True)
class Page:
    limit: int = 50
    after: str | None = None
    before: str | None = None
    descending: bool = True
    offset: int = 0

    @property
    def backwards(self) -> bool:
        """Whether the page is the one that ends at the cursor, as it is with only `before`."""
        return bool(self.before) and not self.after

    def beyond(self, cursor: str) -> "Page":
        """The page that follows the cursor in the direction of travel."""
        return (
            replace(self, offset=0, before=cursor)
            if self.backwards
            else replace(self, offset=0, after=cursor)
        )


def fetch_page(
    connection: Connection, query: Select[Any], table: Table, order: ColumnElement[Any], page: Page
) -> list[Row[Any]]:
    """One page of a query, ordered by `order` and then by id. A cursor may name a deleted row."""
    key = tuple_(order, table.c.id)
    for cursor, further in ((page.after, True), (page.before, False)):
        if cursor:
            position = connection.scalar(select(order).where(table.c.id == cursor))
            if position is None:
                position = connection.scalar(select(tombstones.c.created_at).where(tombstones.c.id == cursor))
            if position is None:
                raise NotFound(f"the paging cursor {cursor} names nothing in this list")
            edge = tuple_(literal(position), literal(cursor))
            query = query.where(key < edge if further == page.descending else key > edge)
    downwards = page.descending != page.backwards
    query = query.order_by(*(c.desc() if downwards else c.asc() for c in (order, table.c.id)))
    rows = list(connection.execute(query.limit(page.limit).offset(page.offset)))
    return rows[::-1] if page.backwards else rows


def add_tombstone(connection: Connection, deleted_id: str, created_at: float) -> None:
    """Records where a deleted row stood in its list, so that its id still works as a cursor."""
    row = {"id": deleted_id, "created_at": created_at}
    connection.execute(upsert(connection, tombstones).on_conflict_do_nothing(), row)
