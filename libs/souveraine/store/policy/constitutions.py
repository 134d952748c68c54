"""Agents' constitutions and audit trails, stored as the exact text that was signed."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Connection,
    Index,
    Table,
    Text,
    bindparam,
    func,
    insert,
    select,
    update,
)

from souveraine.errors import NotFound
from souveraine.store.account.server_choices import server_choices
from souveraine.store.db.engine import put_row
from souveraine.store.db.paging import Page, fetch_page
from souveraine.store.db.prepared import Prepared
from souveraine.store.db.schema import agents, belongs_to, metadata, required, users

constitutions = Table(
    "constitutions",
    metadata,
    belongs_to("agents", "agent_id", primary_key=True),
    required("document", Text),
    required("has_switches", Boolean),
)

audit_entries = Table(
    "audit_entries",
    metadata,
    belongs_to("agents", "agent_id", primary_key=True),
    Column("sequence", BigInteger, primary_key=True),
    required("id", Text),
    required("entry", Text),
    Index("audit_entries_by_id", "id"),
)

# A sealed copy of the newest entry. It shows a trail cut short, or an old constitution put back.
audit_heads = Table(
    "audit_heads",
    metadata,
    belongs_to("agents", "agent_id", primary_key=True),
    required("entry", Text),
    required("seal", Text),
)


@dataclass(frozen=True)
class StoredPolicy:
    """All that is needed to verify an agent's constitution and the end of its audit trail."""

    signature: str | None
    """The signature of the constitution that the agent's row names."""
    stop: dict[str, str] | None
    document: str | None
    head: str | None
    seal: str | None
    newest: int | None
    user_name: str = ""
    server: dict[str, str] | None = None
    """What operators saved for the whole server."""


@dataclass(frozen=True)
class StoredAuditEntry:
    sequence: int
    id: str
    entry: str


NOTHING_STORED = StoredPolicy(None, None, None, None, None, None)

_NEWEST = select(func.max(audit_entries.c.sequence)).where(audit_entries.c.agent_id == agents.c.id)
_STORED = Prepared(
    select(
        agents.c.constitution,
        agents.c.stop,
        constitutions.c.document,
        audit_heads.c.entry,
        audit_heads.c.seal,
        _NEWEST.scalar_subquery(),
        users.c.name,
        select(server_choices.c.chosen).where(server_choices.c.subject == "constitution").scalar_subquery(),
    )
    .select_from(agents.join(users).outerjoin(constitutions).outerjoin(audit_heads))
    .where(agents.c.id == bindparam("agent_id"))
)
_APPEND = insert(audit_entries)
_MOVE_HEAD = update(audit_heads).where(audit_heads.c.agent_id == bindparam("of_agent"))


def audited_agents(connection: Connection) -> dict[str, str]:
    """The name of each agent that has an audit trail, by its id."""
    found = connection.execute(select(agents.c.id, agents.c.name).join(audit_heads))
    return {row.id: row.name for row in found}


def get_stored_policy(connection: Connection, agent_id: str) -> StoredPolicy:
    if (row := _STORED.first(connection, {"agent_id": agent_id})) is None:
        raise NotFound(f"Agent {agent_id} not found")
    return StoredPolicy(*row)


def save(connection: Connection, agent_id: str, document: str, signature: str, has_switches: bool) -> None:
    row = {"agent_id": agent_id, "document": document, "has_switches": has_switches}
    put_row(connection, constitutions, row)
    connection.execute(update(agents).where(agents.c.id == agent_id).values(constitution=signature))


def append(connection: Connection, agent_id: str, entries: Sequence[StoredAuditEntry], seal: str) -> None:
    """Adds entries to the audit trail, and moves its sealed head to the last."""
    connection.execute(_APPEND, [vars(entry) | {"agent_id": agent_id} for entry in entries])
    set_head(connection, agent_id, entries[-1].entry, seal)


def rewrite_entry(connection: Connection, agent_id: str, sequence: int, entry: str) -> None:
    this = (audit_entries.c.agent_id == agent_id, audit_entries.c.sequence == sequence)
    connection.execute(update(audit_entries).where(*this).values(entry=entry))


def set_head(connection: Connection, agent_id: str, entry: str, seal: str) -> None:
    head = {"entry": entry, "seal": seal}
    if not connection.execute(_MOVE_HEAD, {"of_agent": agent_id, **head}).rowcount:
        connection.execute(insert(audit_heads), {"agent_id": agent_id, **head})


def list_entries(connection: Connection, agent_id: str, page: Page) -> list[StoredAuditEntry]:
    c = audit_entries.c
    query = select(c.sequence, c.id, c.entry).where(c.agent_id == agent_id)
    return [
        StoredAuditEntry(**row._mapping)
        for row in fetch_page(connection, query, audit_entries, c.sequence, page)
    ]


def entries_between(connection: Connection, agent_id: str, first: int, last: int) -> list[StoredAuditEntry]:
    c = audit_entries.c
    query = select(c.sequence, c.id, c.entry).where(c.agent_id == agent_id, c.sequence.between(first, last))
    return [StoredAuditEntry(*row) for row in connection.execute(query.order_by(c.sequence))]


def agents_with_switches(connection: Connection) -> list[str]:
    return list(connection.scalars(select(constitutions.c.agent_id).where(constitutions.c.has_switches)))
