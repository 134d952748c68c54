"""Each agent's git settings as memfs needs them, and whether memfs has received them."""

import json

from sqlalchemy import Boolean, Column, Connection, Integer, Table, Text, select, update

from souveraine.store.agent.agents import Agent
from souveraine.store.db.engine import put_row
from souveraine.store.db.prepared import Prepared
from souveraine.store.db.schema import belongs_to, metadata
from souveraine.v1.memfs_pb2 import GitChoices

git_choices = Table(
    "git_choices",
    metadata,
    belongs_to("agents", "agent_id", primary_key=True),
    Column("revision", Integer, nullable=False),
    Column("sealed_credentials", Text, nullable=False),
    Column("remote_by_operator", Boolean, nullable=False),
    Column("delivered", Boolean, nullable=False, index=True),
)
_UNDELIVERED = Prepared(select(git_choices.c.agent_id).where(~git_choices.c.delivered).limit(100))


def choices_of(connection: Connection, agent: Agent) -> GitChoices:
    """An agent's git settings. Read the agent under `lock_agent`, so that its flags match the revision."""
    columns = git_choices.c["revision", "sealed_credentials", "remote_by_operator"]
    row = connection.execute(select(*columns).where(git_choices.c.agent_id == agent.id)).first()
    return GitChoices(switches=json.dumps(agent.config.git), **(row._asdict() if row else {}))


def save_choices(connection: Connection, agent_id: str, choices: GitChoices, *, delivered: bool) -> None:
    values = {
        "revision": choices.revision,
        "sealed_credentials": choices.sealed_credentials,
        "remote_by_operator": choices.remote_by_operator,
        "delivered": delivered,
    }
    put_row(connection, git_choices, {"agent_id": agent_id, **values})


def mark_delivered(connection: Connection, agent_id: str, revision: int) -> None:
    this = (git_choices.c.agent_id == agent_id, git_choices.c.revision == revision)
    connection.execute(update(git_choices).where(*this).values(delivered=True))


def undelivered(connection: Connection) -> list[str]:
    return [row.agent_id for row in _UNDELIVERED.all(connection, {})]
