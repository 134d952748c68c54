"""The forgettings that were begun and not finished. While one holds its agent, no turn or pass begins."""

from dataclasses import dataclass

from sqlalchemy import (
    Column,
    ColumnElement,
    Connection,
    Double,
    Exists,
    Integer,
    Table,
    Text,
    delete,
    exists,
    insert,
    select,
    update,
)

from souveraine.domain.ids import new_id
from souveraine.store.agent.agents import lock_agent
from souveraine.store.db.engine import Now
from souveraine.store.db.leases import LeaseLost
from souveraine.store.db.schema import belongs_to, metadata, required, select_fields

forgettings = Table(
    "forgettings",
    metadata,
    Column("id", Text, primary_key=True),
    # Null once only the files of the store and the bus are left to wipe.
    belongs_to("agents", "agent_id", nullable=True),
    # What is to be forgotten, encrypted.
    required("sealed", Text),
    # The pass that asked for it, which goes on working.
    required("spared_pass", Text),
    required("claims", Integer),
    required("lease_until", Double),
    required("created_at", Double),
)
_ROW = forgettings.c


@dataclass(frozen=True)
class Forgetting:
    id: str
    agent_id: str
    sealed: str
    claims: int = 1


def holds(agent_id: ColumnElement[str] | str) -> Exists:
    return exists().where(_ROW.agent_id == agent_id, _ROW.lease_until > Now())


def interrupts(connection: Connection, agent_id: str, pass_name: str) -> bool:
    """Whether the pass must not work on the agent just now."""
    return bool(connection.scalar(select(holds(agent_id).where(_ROW.spared_pass != pass_name))))


def begin(
    connection: Connection, agent_id: str, sealed: str, spared_pass: str, seconds: float
) -> Forgetting | None:
    """Records a forgetting and holds the agent. None while another holds it."""
    if not _lock_if_free(connection, agent_id):
        return None
    begun = Forgetting(new_id("forget"), agent_id, sealed)
    times = {"lease_until": Now() + seconds, "created_at": Now()}
    connection.execute(insert(forgettings).values(**vars(begun), spared_pass=spared_pass, **times))
    return begun


def abandoned(connection: Connection) -> list[Forgetting]:
    """Those that nobody works on. Each attempt disturbs the agent, so they come ever further apart."""
    query = select_fields(forgettings, Forgetting).where(
        _ROW.agent_id.is_not(None), _ROW.lease_until <= Now()
    )
    query = query.where(_ROW.created_at + _ROW.claims * _ROW.claims <= Now())
    return [Forgetting(*row) for row in connection.execute(query.order_by(_ROW.created_at).limit(100))]


def take_over(connection: Connection, left: Forgetting, seconds: float) -> Forgetting | None:
    if not _lock_if_free(connection, left.agent_id):
        return None
    values = {"claims": left.claims + 1, "lease_until": Now() + seconds, "spared_pass": ""}
    if not connection.execute(update(forgettings).where(*_held(left)).values(values)).rowcount:
        return None
    return Forgetting(left.id, left.agent_id, left.sealed, left.claims + 1)


def extend_lease(connection: Connection, held: Forgetting, seconds: float) -> None:
    """With zero seconds, it lets the agent go and leaves the rest to the sweep."""
    connection.execute(update(forgettings).where(*_held(held)).values(lease_until=Now() + seconds))


def save(connection: Connection, held: Forgetting, sealed: str) -> None:
    if not connection.execute(update(forgettings).where(*_held(held)).values(sealed=sealed)).rowcount:
        raise LeaseLost


def remove(connection: Connection, held: Forgetting) -> None:
    connection.execute(delete(forgettings).where(*_held(held)))


def request_wipe(connection: Connection, seconds: float = 0) -> None:
    """Records that the store's and the bus's files must be wiped. The sweep sees it after `seconds`."""
    empty = {"sealed": "", "spared_pass": "", "claims": 0}
    times = {"lease_until": Now() + seconds, "created_at": Now()}
    connection.execute(insert(forgettings).values(id=new_id("wipe"), **empty, **times))


def wipe_overdue_by(connection: Connection) -> float | None:
    """For how many seconds a wipe has been due. None if none is."""
    due = select(Now() - _ROW.lease_until).where(_ROW.agent_id.is_(None), _ROW.lease_until <= Now())
    return connection.scalar(due.order_by(_ROW.lease_until).limit(1))


def wipe_requests(connection: Connection) -> list[str]:
    return list(connection.scalars(select(_ROW.id).where(_ROW.agent_id.is_(None)).limit(10_000)))


def remove_wipe_requests(connection: Connection, ids: list[str]) -> None:
    connection.execute(delete(forgettings).where(_ROW.id.in_(ids)))


def _lock_if_free(connection: Connection, agent_id: str) -> bool:
    lock_agent(connection, agent_id)
    return not connection.scalar(select(holds(agent_id)))


def _held(forgetting: Forgetting) -> tuple[ColumnElement[bool], ...]:
    return _ROW.id == forgetting.id, _ROW.claims == forgetting.claims
