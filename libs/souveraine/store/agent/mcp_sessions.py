"""The current MCP session of each agent and server, so that any worker knows when one was lost."""

from dataclasses import dataclass

from sqlalchemy import Column, Connection, Table, Text, select

from souveraine.store.agent.mcp_config import McpServer
from souveraine.store.agent.mcp_servers import get_server, mcp_servers
from souveraine.store.db.engine import put_row
from souveraine.store.db.schema import belongs_to, metadata, required

MOVED = "the turn worker that held it stopped, or another one took over"

mcp_sessions = Table(
    "mcp_sessions",
    metadata,
    Column("key", Text, primary_key=True),
    belongs_to("mcp_servers", "server_id", index=True),
    belongs_to("agents", "agent_id", nullable=True, index=True),
    belongs_to("conversations", "conversation_id", nullable=True, index=True),
    required("session_id", Text),
    required("worker_id", Text),
    Column("ended_because", Text),
)


@dataclass(frozen=True)
class Holder:
    """Whose a session is: an agent's, or with none, the server's user's."""

    agent_id: str | None = None
    conversation_id: str | None = None
    """Set where the agent keeps its conversations apart."""
    exchange: int = 0
    """With `conversation_id`, for an agent that carries nothing from one exchange to the next."""

    def key(self, server_id: str) -> str:
        return f"{server_id}/{self.agent_id}/{self.conversation_id}/{self.exchange}"


@dataclass(frozen=True)
class SessionRecord:
    session_id: str
    ended_because: str | None
    sealed_config: str
    """The server's, as it is now."""


def find(connection: Connection, key: str) -> SessionRecord | None:
    columns = mcp_sessions.c.session_id, mcp_sessions.c.ended_because, mcp_servers.c.sealed_config
    query = select(*columns).join_from(mcp_sessions, mcp_servers).where(mcp_sessions.c.key == key)
    row = connection.execute(query).first()
    return SessionRecord(*row) if row else None


def begin(
    connection: Connection, server: McpServer, holder: Holder, session_id: str, worker_id: str
) -> str | None:
    """Makes this session the current one. If there was one before, returns why that is over."""
    get_server(connection, server.id, server.user_id)
    before = find(connection, key := holder.key(server.id))
    row = {"server_id": server.id, "agent_id": holder.agent_id, "conversation_id": holder.conversation_id}
    if holder.conversation_id:
        connection.execute(mcp_sessions.delete().filter_by(**row))
    current = {"key": key, "session_id": session_id, "worker_id": worker_id, "ended_because": None}
    put_row(connection, mcp_sessions, row | current)
    return (before.ended_because or MOVED) if before else None


def workers_of(connection: Connection, **owner: str | None) -> list[str]:
    """The workers with a session that has these values in its columns. One that died is still listed."""
    query = select(mcp_sessions.c.worker_id).filter_by(**owner, ended_because=None).distinct()
    return sorted(connection.scalars(query))


def end(connection: Connection, key: str, session_id: str, reason: str) -> None:
    current = mcp_sessions.update().where(mcp_sessions.c.key == key, mcp_sessions.c.session_id == session_id)
    connection.execute(current.values(ended_because=reason))


def end_all(connection: Connection, server_id: str, reason: str) -> None:
    """The workers that hold them close them."""
    of_server = mcp_sessions.update().where(mcp_sessions.c.server_id == server_id)
    connection.execute(of_server.values(ended_because=reason))
