"""Users' MCP servers. Their tools are rows of `tools`, whose definition names the server."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from sqlalchemy import JSON, Column, Connection, Double, Index, Table, Text, delete, select

from souveraine.domain.ids import derived_id
from souveraine.errors import Conflict, NotFound, TooLarge
from souveraine.store.agent import tools
from souveraine.store.agent.mcp_config import McpServer, local_name
from souveraine.store.agent.tools import ToolRecord
from souveraine.store.db.engine import put_row
from souveraine.store.db.schema import belongs_to, metadata, required

MAX_SERVERS_PER_USER = 100

mcp_servers = Table(
    "mcp_servers",
    metadata,
    Column("id", Text, primary_key=True),
    belongs_to("users", "user_id"),
    required("name", Text),
    required("sealed_config", Text),
    required("created_at", Double),
    Column("error", Text),
    Column("skipped_tools", JSON, nullable=False, server_default="[]"),
    Index("mcp_servers_by_name", "user_id", "name", unique=True),
)


@dataclass(frozen=True)
class OfferedTool:
    name: str
    description: str
    parameters: dict[str, Any]
    output_schema: dict[str, Any] | None
    read_only: bool


@dataclass(frozen=True)
class SkippedTool:
    name: str
    reason: str


@dataclass(frozen=True)
class Listing:
    offered: list[OfferedTool]
    skipped: list[SkippedTool]


def list_servers(connection: Connection, user_id: str) -> list[McpServer]:
    query = select(mcp_servers).where(mcp_servers.c.user_id == user_id).order_by(mcp_servers.c.created_at)
    return [McpServer(**row._mapping) for row in connection.execute(query)]


def get_server(connection: Connection, server_id: str, user_id: str) -> McpServer:
    query = select(mcp_servers).where(mcp_servers.c.id == server_id, mcp_servers.c.user_id == user_id)
    if (row := connection.execute(query).first()) is None:
        raise NotFound(f"MCP server {server_id} not found")
    return McpServer(**row._mapping)


def save_server(connection: Connection, server: McpServer, replacing: McpServer | None = None) -> None:
    usable = tools.lock_tools(connection, server.user_id)
    if replacing and get_server(connection, server.id, server.user_id) != replacing:
        raise Conflict(f"the MCP server {replacing.name} was changed meanwhile; send this again")
    others = [other for other in list_servers(connection, server.user_id) if other.id != server.id]
    if any(other.name == server.name for other in others):
        raise Conflict(f"an MCP server named {server.name} already exists")
    if len(others) >= MAX_SERVERS_PER_USER:
        raise TooLarge(f"a user has at most {MAX_SERVERS_PER_USER} MCP servers")
    put_row(connection, mcp_servers, vars(server))
    if replacing and replacing.name != server.name:
        for tool in _of_server(usable, server.id):
            renamed = replace(tool, definition=tool.definition | {"server_name": server.name})
            tools.save_tool(connection, renamed, usable)


def delete_server(connection: Connection, server_id: str, user_id: str) -> None:
    usable = tools.lock_tools(connection, user_id)
    get_server(connection, server_id, user_id)
    for tool in _of_server(usable, server_id):
        tools.delete_tool(connection, tool.id)
    connection.execute(delete(mcp_servers).where(mcp_servers.c.id == server_id))


def server_tools(connection: Connection, server_id: str, user_id: str) -> list[ToolRecord]:
    get_server(connection, server_id, user_id)
    return _of_server(tools.usable_tools(connection, user_id), server_id)


def server_id_of(tool: ToolRecord) -> str | None:
    return tool.definition.get("mcp_server_id") if tool.kind == "mcp" else None


def replace_tools(
    connection: Connection, server: McpServer, listing: Listing, host: str | None
) -> dict[str, list[str]]:
    """Stores the tools that a server offers, and returns the names `added`, `updated` and `deleted`.

    A tool that stays keeps its id, its name and its agents.
    """
    usable = {tool.id: tool for tool in tools.lock_tools(connection, server.user_id)}
    current = get_server(connection, server.id, server.user_id)
    wanted = {derived_id("tool", server.id, tool.name): tool for tool in listing.offered}
    skipped = list(listing.skipped)
    changes: dict[str, list[str]] = {"added": [], "updated": [], "deleted": []}
    for gone in _of_server(list(usable.values()), server.id):
        if gone.id not in wanted:
            tools.delete_tool(connection, gone.id)
            changes["deleted"].append(usable.pop(gone.id).name)
    for tool_id, tool in wanted.items():
        old = usable.get(tool_id)
        name = old.name if old else local_name(server.name, tool.name, {t.name for t in usable.values()})
        definition = {
            "mcp_server_id": server.id,
            "server_name": current.name,
            "remote_name": tool.name,
            "host": host,
        }
        declared = {"output_schema": tool.output_schema, "read_only": tool.read_only}
        record = replace(
            old or ToolRecord(tool_id, server.user_id, name, "mcp", "", {}),
            description=tool.description,
            parameters=tool.parameters,
            definition=definition | {key: value for key, value in declared.items() if value},
        )
        if record == old:
            continue
        try:
            tools.save_tool(connection, record, list(usable.values()))
        except TooLarge as error:
            skipped.append(SkippedTool(tool.name, str(error)))
            continue
        usable[tool_id] = record
        changes["updated" if old else "added"].append(name)
    _update(connection, server, error=None, skipped_tools=[asdict(tool) for tool in skipped])
    return changes


def note_error(connection: Connection, server: McpServer, error: str) -> None:
    _update(connection, server, error=error)


def _update(connection: Connection, server: McpServer, **values: object) -> None:
    connection.execute(mcp_servers.update().where(mcp_servers.c.id == server.id).values(values))


def _of_server(records: Sequence[ToolRecord], server_id: str) -> list[ToolRecord]:
    return [record for record in records if server_id_of(record) == server_id]
