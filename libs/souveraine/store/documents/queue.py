"""The documents that wait to be read or to have their text removed, and a worker's lease on one."""

import time
from typing import Any

from sqlalchemy import CompoundSelect, Connection, delete, func, select, union_all, update

from souveraine.domain.documents.paths import unused_name
from souveraine.store.agent import holder_index
from souveraine.store.agent.agents import get_agent
from souveraine.store.db.engine import Now
from souveraine.store.db.leases import LeaseLost
from souveraine.store.db.paging import unindexed
from souveraine.store.db.prepared import Prepared
from souveraine.store.documents import changes, open_files
from souveraine.store.documents.documents import (
    QUEUED,
    ROW,
    WITH_DELETED,
    Document,
    documents,
    names_in,
    where,
)
from souveraine.store.documents.folders import folders
from souveraine.store.documents.open_files import OpenFile

WAKE_UP = "documents"
"""The name under which the bus wakes the workers."""

_DUE = (QUEUED, ROW.lease_until <= Now())


def _first_of_each_folder() -> CompoundSelect[str]:
    """It steps through the index from folder to folder, so a long queue costs what a short one does."""
    lowest = select(ROW.folder_id).where(QUEUED).order_by(ROW.folder_id).limit(1)
    start = lowest.where(ROW.folder_id > "").scalar_subquery()
    queued = select(start.label("id")).cte("queued", recursive=True)
    following = lowest.where(ROW.folder_id > queued.c.id).correlate(queued).scalar_subquery()
    queued = queued.union_all(select(following).select_from(queued).where(queued.c.id.is_not(None)))
    one = select(ROW.id).where(ROW.folder_id == queued.c.id, *_DUE).correlate(queued).limit(1)
    firsts = (
        one.where(ROW.attachment == "").order_by(ROW.created_at),
        one.where(ROW.attachment > "").order_by(*unindexed([ROW.created_at])),
    )
    return union_all(*(select(first.scalar_subquery()).select_from(queued) for first in firsts))


_PLACE = func.row_number().over(
    partition_by=(folders.c.user_id, ROW.attachment > ""), order_by=ROW.created_at
)
_QUEUES = (
    select(ROW.id, _PLACE.label("place"))
    .join_from(documents, folders)
    .where(ROW.id.in_(_first_of_each_folder()))
    .subquery()
)
_NEXT = Prepared(WITH_DELETED.where(ROW.id.in_(select(_QUEUES.c.id).where(_QUEUES.c.place == 1))))


def due(connection: Connection) -> list[Document]:
    """Each user's next attachment, and next other document."""
    return [Document(*row) for row in _NEXT.all(connection, {})]


def claim(connection: Connection, document_id: str, seconds: float) -> Document | None:
    values = {"claims": ROW.claims + 1, "tries": ROW.tries + 1, "lease_until": Now() + seconds}
    if not connection.execute(update(documents).where(ROW.id == document_id, *_DUE).values(values)).rowcount:
        return None
    return Document(*connection.execute(WITH_DELETED.where(ROW.id == document_id)).one())


def record(connection: Connection, held: Document, /, **values: Any) -> None:
    """Raises `LeaseLost` if another worker has the document now, or it was deleted meanwhile."""
    same_job = ROW.status == "deleted" if held.status == "deleted" else ROW.status != "deleted"
    this = update(documents).where(ROW.id == held.id, ROW.claims == held.claims, same_job)
    if not connection.execute(this.values(updated_at=time.time(), **values)).rowcount:
        raise LeaseLost


def release(connection: Connection, held: Document, seconds: float, *, counts: bool = True) -> None:
    """Lets go of the document after a pause. A try counts only if the file may be to blame."""
    values = {"lease_until": Now() + seconds, "tries": held.tries - (not counts)}
    connection.execute(update(documents).where(ROW.id == held.id, ROW.claims == held.claims).values(values))


def complete(connection: Connection, held: Document) -> None:
    """A folder's new document is opened for the agents that hold the folder, as in Letta."""
    record(connection, held, status="completed", replaces=None, lease_until=0)
    changes.delete_replaced(connection, held)
    for agent_id in (
        () if held.attachment else holder_index.holders_of(connection, held.user_id, held.folder_id)
    ):
        open_files.open_(connection, get_agent(connection, agent_id), [OpenFile(held.id)])


def fail(connection: Connection, held: Document, reason: str) -> None:
    """The file that it was to replace stays, and so this one needs another name."""
    record(connection, held, status="error", remark=reason, replaces=None, lease_until=0)
    for old in where(connection, ROW.id == held.replaces) if held.replaces else ():
        name = unused_name(old.name, names_in(connection, held.folder_id))
        record(connection, held, name=name, remark=f"{reason}; the file that it was to replace is kept")


def remove(connection: Connection, document_id: str) -> None:
    connection.execute(delete(documents).where(ROW.id == document_id, ROW.status == "deleted"))
