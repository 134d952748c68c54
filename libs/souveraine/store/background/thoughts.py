"""The thoughts that have surfaced, kept so that none repeats. The queue is in the inbox's files."""

from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Connection,
    Double,
    Integer,
    Table,
    Text,
    delete,
    insert,
    or_,
    select,
    update,
)

from souveraine.store.agent.agents import lock_agent, take_numbers
from souveraine.store.conversation import history
from souveraine.store.db.schema import belongs_to, metadata, required, select_fields

KEPT_PER_AGENT = 1000
_HEARD_WITHIN = 1000
"""A thought is heard in its own run or the next, which take fewer message numbers than this."""

thoughts = Table(
    "thoughts",
    metadata,
    belongs_to("agents", "agent_id", primary_key=True),
    Column("id", Text, primary_key=True),
    required("number", BigInteger),
    required("source", Text),
    required("content", Text),
    required("priority", Text),
    required("surfaced_at", Double),
    required("conversation_id", Text),
    required("turn", BigInteger),
    required("streak", Integer),
    required("heard", Boolean),
    required("filed", Boolean),
)


@dataclass(frozen=True)
class SurfacedThought:
    id: str
    source: str
    content: str
    priority: str
    surfaced_at: float
    conversation_id: str
    """Where it surfaced, and later where it was heard."""
    turn: int
    """The first number of the run that it surfaced in. A run has at most one."""
    streak: int
    """How many surfacings in a row, up to this one, have passed over a less urgent thought."""
    heard: bool = False
    """Whether the model has seen it."""
    filed: bool = False
    """Whether it has been moved to sent.md."""

    @property
    def note(self) -> str:
        """Its line in a context note. With no `<`, it cannot close the note that marks it as the server's."""
        return f"A thought from your subconscious: {self.content.replace('<', '&lt;')}"


_SELECT = select_fields(thoughts, SurfacedThought)


def add_surfaced(connection: Connection, agent_id: str, thought: SurfacedThought) -> None:
    number = take_numbers(connection, agent_id, 1)
    connection.execute(insert(thoughts), vars(thought) | {"agent_id": agent_id, "number": number})
    mine = thoughts.c.agent_id == agent_id
    kept = select(thoughts.c.id).where(mine).order_by(thoughts.c.number.desc()).limit(KEPT_PER_AGENT)
    connection.execute(delete(thoughts).where(mine, thoughts.c.id.not_in(kept)))


def surfaced_ids(connection: Connection, agent_id: str) -> set[str]:
    return set(connection.scalars(select(thoughts.c.id).where(thoughts.c.agent_id == agent_id)))


def latest(connection: Connection, agent_id: str) -> SurfacedThought | None:
    """The newest thought. Only this one can be unheard, since none surfaces while another is."""
    query = _SELECT.where(thoughts.c.agent_id == agent_id).order_by(thoughts.c.number.desc()).limit(1)
    row = connection.execute(query).first()
    return SurfacedThought(*row) if row else None


def may_surface(connection: Connection, agent_id: str, turn: int) -> bool:
    blocking = or_(~thoughts.c.heard, thoughts.c.turn == turn)
    query = select(thoughts.c.id).where(thoughts.c.agent_id == agent_id, blocking)
    return connection.execute(query).first() is None


def unfiled(connection: Connection, agent_id: str) -> list[SurfacedThought]:
    query = _SELECT.where(thoughts.c.agent_id == agent_id, ~thoughts.c.filed).order_by(thoughts.c.number)
    return [SurfacedThought(*row) for row in connection.execute(query)]


def forget_filed(connection: Connection, agent_id: str, ids: Collection[str]) -> None:
    """Forgets those of these thoughts that were heard and filed, so that they can surface again."""
    done = (thoughts.c.agent_id == agent_id, thoughts.c.heard, thoughts.c.filed)
    if ids and (again := set(ids).intersection(connection.scalars(select(thoughts.c.id).where(*done)))):
        connection.execute(delete(thoughts).where(*done, thoughts.c.id.in_(again)))


def mark(connection: Connection, agent_id: str, ids: Collection[str], **values: bool | str) -> None:
    which = (thoughts.c.agent_id == agent_id, thoughts.c.id.in_(ids))
    connection.execute(update(thoughts).where(*which).values(values))


def withdraw(connection: Connection, agent_id: str, texts: Collection[str]) -> None:
    """Keeps the thoughts that hold one of the texts from the model, also if it has seen them before."""
    lock_agent(connection, agent_id)
    for thought in (
        SurfacedThought(*row)
        for row in connection.execute(_SELECT.where(thoughts.c.agent_id == agent_id)).all()
    ):
        if not any(text in thought.content for text in texts):
            continue
        if not thought.heard:
            mark(connection, agent_id, [thought.id], heard=True)
        for message in history.between(
            connection, thought.conversation_id, thought.turn, thought.turn + _HEARD_WITHIN
        ):
            if thought.note in (lines := message.aside.split("\n")):
                message.aside = "\n".join(line for line in lines if line != thought.note)
                history.update_message(connection, message)
