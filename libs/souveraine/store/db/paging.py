"""Keyset paging. Cursors are ids, and `after` always means further along in the requested order."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, Select, Table, and_, literal, select, tuple_

from souveraine.errors import NotFound
from souveraine.store.db.engine import upsert
from souveraine.store.db.schema import tombstones

Order = Sequence[ColumnElement[Any]]
_REACH = 20
"""How many rows of the whole table `read_across` may pass for each one that it is to find."""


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

    @property
    def downwards(self) -> bool:
        """Whether rows are read from the highest position to the lowest."""
        return self.descending != self.backwards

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
    edges = cursor_edges(connection, table, order, page)
    return read_page(connection, query.where(*edges), (order, table.c.id), page)


def cursor_edges(
    connection: Connection, table: Table, order: ColumnElement[Any], page: Page
) -> list[ColumnElement[bool]]:
    """The conditions that the page's cursors set."""
    edges = []
    for cursor, further in ((page.after, True), (page.before, False)):
        if cursor:
            position = connection.scalar(select(order).where(table.c.id == cursor))
            if position is None:
                position = connection.scalar(select(tombstones.c.created_at).where(tombstones.c.id == cursor))
            if position is None:
                raise NotFound(f"the paging cursor {cursor} names nothing in this list")
            edges.append(past((order, table.c.id), (position, cursor), below=further == page.descending))
    return edges


def past(order: Order, position: Sequence[Any], *, below: bool) -> ColumnElement[bool]:
    key, edge = tuple_(*order), tuple_(*map(literal, position))
    # The first column is named alone too, or an index on an expression would not be used.
    if below:
        return and_(order[0] <= position[0], key < edge)
    return and_(order[0] >= position[0], key > edge)


def read_page(connection: Connection, query: Select[Any], order: Order, page: Page) -> list[Row[Any]]:
    """One page of a query that already has the cursors' conditions."""
    rows = list(connection.execute(_in_order(query, order, page).limit(page.limit).offset(page.offset)))
    return rows[::-1] if page.backwards else rows


def read_across(
    connection: Connection,
    query: Select[Any],
    parent: ColumnElement[str],
    parents: Select[str],
    order: Order,
    edges: Sequence[ColumnElement[bool]],
    page: Page,
) -> list[Row[Any]]:
    """One page of the rows of many `parents`, such as the runs of all of a user's agents.

    It follows the whole table's index of `order`, and so costs the same however many rows there are. Where
    nearly all are someone else's, it gives up on that and sorts the parents' own rows.
    """
    reach = _in_order(select(order[0]).where(*edges), order[:1], page)
    horizon = connection.scalar(reach.offset(_REACH * (page.offset + page.limit)).limit(1))
    near = query.where(*edges, belongs_among(parent, parents))
    if horizon is None:
        return read_page(connection, near, order, page)
    near = near.where(order[0] >= horizon if page.downwards else order[0] <= horizon)
    if len(rows := read_page(connection, near, order, page)) == page.limit:
        return rows
    return read_page(connection, query.where(*edges, parent.in_(parents)), unindexed(order), page)


def belongs_among(parent: ColumnElement[str], parents: Select[str]) -> ColumnElement[bool]:
    """As `parent IN parents`, but asked of each row, so that the query cannot start from the parents."""
    return parents.where(parents.selected_columns[0] == parent).scalar_subquery().is_not(None)


def unindexed(order: Order) -> Order:
    """The same order, for a query that finds few rows by another index. SQLite would prefer the order's."""
    return [order[0] + 0, *order[1:]]


def _in_order(query: Select[Any], order: Order, page: Page) -> Select[Any]:
    return query.order_by(*(column.desc() if page.downwards else column.asc() for column in order))


def add_tombstone(connection: Connection, deleted_id: str, created_at: float) -> None:
    """Records where a deleted row stood in its list, so that its id still works as a cursor."""
    row = {"id": deleted_id, "created_at": created_at}
    connection.execute(upsert(connection, tombstones).on_conflict_do_nothing(), row)
