"""OAuth for MCP servers: the encrypted values that the SDK keeps, and the sign-ins that people have begun."""

import hashlib
import json
import time
from dataclasses import dataclass

from sqlalchemy import Boolean, Column, Connection, Double, Table, Text, select

from souveraine.runtime.secrets import seal, unseal
from souveraine.settings import Settings
from souveraine.store.agent.mcp_config import McpServer
from souveraine.store.agent.mcp_servers import get_server, mcp_servers
from souveraine.store.db.engine import upsert
from souveraine.store.db.schema import belongs_to, metadata, required

SIGN_IN_SECONDS = 30 * 60

mcp_oauth_values = Table(
    "mcp_oauth_values",
    metadata,
    Column("key", Text, primary_key=True),
    belongs_to("mcp_servers", "server_id", index=True),
    required("sealed_value", Text),
    Column("expires_at", Double),
)

mcp_sign_ins = Table(
    "mcp_sign_ins",
    metadata,
    Column("id", Text, primary_key=True),
    belongs_to("mcp_servers", "server_id", index=True),
    required("expires_at", Double),
    required("finished", Boolean),
    Column("error", Text),
)


@dataclass(frozen=True)
class SignIn:
    id: str
    server_id: str
    user_id: str
    finished: bool
    error: str | None


def get_value(connection: Connection, settings: Settings, server_id: str, key: str) -> str | None:
    sealed = _sealed(connection, f"{server_id}/{key}")
    return sealed and unseal(settings, sealed, "tools")


def compare_and_set(
    connection: Connection,
    settings: Settings,
    server_id: str,
    key: str,
    expected: str | None,
    value: str | None,
    seconds: float | None,
) -> bool:
    """Stores or deletes a value if it is still as expected, so that one worker spends a refresh token."""
    table, key, now = mcp_oauth_values, f"{server_id}/{key}", time.time()
    connection.execute(table.delete().where(table.c.server_id == server_id, table.c.expires_at <= now))
    old = _sealed(connection, key)
    if (old and unseal(settings, old, "tools")) != expected:
        return False
    unchanged = (table.c.key == key) & (table.c.sealed_value == old)
    if value is None:
        return bool(connection.execute(table.delete().where(unchanged)).rowcount)
    row = {"sealed_value": seal(settings, value, "tools"), "expires_at": seconds and now + seconds}
    if old:
        return bool(connection.execute(table.update().where(unchanged).values(row)).rowcount)
    insert = upsert(connection, table).values(key=key, server_id=server_id, **row).on_conflict_do_nothing()
    return connection.scalar(insert.returning(table.c.key)) is not None


def signed_in(connection: Connection, settings: Settings, user_id: str) -> set[str]:
    """The ids of the user's servers that have tokens. The SDK also keeps a record of tokens that it lost."""
    own = mcp_oauth_values.c
    query = select(own.server_id, own.sealed_value).join(mcp_servers)
    rows = connection.execute(query.where(mcp_servers.c.user_id == user_id, own.key.contains("/tokens/")))
    return {
        row.server_id for row in rows if json.loads(unseal(settings, row.sealed_value, "tools")).get("tokens")
    }


def drop_all(connection: Connection, server_id: str) -> None:
    for table in (mcp_oauth_values, mcp_sign_ins):
        connection.execute(table.delete().where(table.c.server_id == server_id))


def sign_in_id(state: str) -> str:
    """OAuth's `state` lets its holder finish a sign-in, so only a digest of it is kept."""
    return hashlib.sha256(state.encode()).hexdigest()


def add_sign_in(connection: Connection, server: McpServer, state: str) -> str:
    get_server(connection, server.id, server.user_id)
    now, new_id = time.time(), sign_in_id(state)
    connection.execute(mcp_sign_ins.delete().where(mcp_sign_ins.c.expires_at <= now))
    row = {"id": new_id, "server_id": server.id, "expires_at": now + SIGN_IN_SECONDS, "finished": False}
    connection.execute(mcp_sign_ins.insert(), row)
    return new_id


def find_sign_in(connection: Connection, wanted_id: str) -> SignIn | None:
    own = mcp_sign_ins.c
    query = select(own.id, own.server_id, mcp_servers.c.user_id, own.finished, own.error).join(mcp_servers)
    row = connection.execute(query.where(own.id == wanted_id, own.expires_at > time.time())).first()
    return SignIn(*row) if row else None


def finish_sign_in(connection: Connection, wanted_id: str, error: str | None) -> None:
    connection.execute(
        mcp_sign_ins.update().where(mcp_sign_ins.c.id == wanted_id).values(finished=True, error=error)
    )


def _sealed(connection: Connection, key: str) -> str | None:
    own = mcp_oauth_values.c
    alive = own.expires_at.is_(None) | (own.expires_at > time.time())
    sealed: str | None = connection.scalar(select(own.sealed_value).where(own.key == key, alive))
    return sealed
