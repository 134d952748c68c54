"""Tools, and which agent holds which."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection, bindparam, delete, func, or_, select

from souveraine.domain.tool_actions import BUILT_IN_TOOLS, UNSEEN_URL, ToolActions
from souveraine.errors import Conflict, NotFound, TooLarge, Unavailable
from souveraine.store.account.users import lock_user
from souveraine.store.db.engine import put_row, upsert
from souveraine.store.db.prepared import Prepared
from souveraine.store.db.schema import agent_tools, tools

DEFAULT_RETURN_LIMIT = 50_000
MAX_RETURN_LIMIT = 200_000
"""The highest limit on what a custom tool returns, in characters."""
MAX_TOOLS_PER_USER = 1000

_REACHED_BY_CUSTOM_TOOLS = (
    "read:memory/system/",
    "write:memory/system/",
    "read:memory/detached/",
    "write:memory/detached/",
    "read:memory/archive",
    "write:memory/archive/passages",
    "write:memory/archive/shared/",
)


@dataclass(frozen=True)
class ToolRecord:
    id: str
    user_id: str | None
    name: str
    kind: str
    description: str
    parameters: dict[str, Any]
    is_default: bool = False
    requires_approval: bool = False
    definition: dict[str, Any] = field(default_factory=dict)
    created_at: float = field(default_factory=time.time)


_ATTACHED = Prepared(
    select(
        *(column for column in tools.c if column.name != "requires_approval"),
        func.coalesce(agent_tools.c.requires_approval, tools.c.requires_approval).label("requires_approval"),
    )
    .join(agent_tools)
    .where(agent_tools.c.agent_id == bindparam("agent_id"))
    .order_by(tools.c.name)
)


def publish_builtin_tools(connection: Connection, records: Sequence[ToolRecord]) -> None:
    """Stores the tools that the turn worker defines, which is how the gateway learns of them."""
    insert = upsert(connection, tools)
    changing = {name: insert.excluded[name] for name in ("description", "parameters", "is_default")}
    connection.execute(
        insert.on_conflict_do_update(index_elements=["id"], set_=changing), [vars(r) for r in records]
    )
    _replace_placeholders(connection, {record.name: record.id for record in records})


def _replace_placeholders(connection: Connection, builtin_ids: Mapping[str, str]) -> None:
    """An import keeps a tool that the server lacks without any code. It would hide a new built-in one."""
    namesakes = select(tools).where(tools.c.kind == "custom", tools.c.name.in_(builtin_ids))
    for old in connection.execute(namesakes).all():
        if old.definition.get("source_code"):
            continue
        new_id = builtin_ids[old.name]
        for held in connection.execute(select(agent_tools).where(agent_tools.c.tool_id == old.id)).all():
            attach_tools(connection, held.agent_id, [new_id])
            if old.requires_approval if held.requires_approval is None else held.requires_approval:
                set_requires_approval(connection, held.agent_id, new_id, True)
        delete_tool(connection, old.id)


def usable_tools(connection: Connection, user_id: str) -> list[ToolRecord]:
    """The user's own tools and the server's."""
    query = select(tools).where(or_(tools.c.user_id == user_id, tools.c.user_id.is_(None)))
    records = [ToolRecord(**row._asdict()) for row in connection.execute(query.order_by(tools.c.name))]
    if not records:
        raise Unavailable("no turn worker has started yet")
    return records


def find_tool(records: Sequence[ToolRecord], id_or_name: str) -> ToolRecord:
    """Finds a tool by id or name. Of two with one name, the user's own wins."""
    found = [record for record in records if id_or_name in (record.id, record.name)]
    if not found:
        raise NotFound(f"Tool {id_or_name} not found")
    return max(found, key=lambda record: record.user_id is not None)


def lock_tools(connection: Connection, user_id: str) -> list[ToolRecord]:
    """As `usable_tools`, and no other writer changes the user's tools until the transaction ends."""
    lock_user(connection, user_id)
    return usable_tools(connection, user_id)


def save_tool(connection: Connection, record: ToolRecord, usable: Sequence[ToolRecord]) -> None:
    """Adds or replaces a user's tool. `usable` is from `lock_tools`."""
    others = [other for other in usable if other.user_id and other.id != record.id]
    if any(other.name == record.name for other in others):
        raise Conflict(f"a tool named {record.name} already exists")
    if len(others) >= MAX_TOOLS_PER_USER:
        raise TooLarge(f"a user has at most {MAX_TOOLS_PER_USER} tools")
    put_row(connection, tools, vars(record))


def delete_tool(connection: Connection, tool_id: str) -> None:
    connection.execute(delete(tools).where(tools.c.id == tool_id))


def attached_tools(connection: Connection, agent_id: str) -> list[ToolRecord]:
    return [ToolRecord(**row._asdict()) for row in _ATTACHED.all(connection, {"agent_id": agent_id})]


def attach_tools(connection: Connection, agent_id: str, tool_ids: Sequence[str]) -> None:
    if tool_ids:
        rows = [{"agent_id": agent_id, "tool_id": tool_id} for tool_id in tool_ids]
        connection.execute(upsert(connection, agent_tools).on_conflict_do_nothing(), rows)


def detach_tools(connection: Connection, agent_id: str, tool_ids: Sequence[str]) -> None:
    held = agent_tools.c
    connection.execute(delete(agent_tools).where(held.agent_id == agent_id, held.tool_id.in_(tool_ids)))


def set_requires_approval(connection: Connection, agent_id: str, tool_id: str, required: bool | None) -> None:
    held = agent_tools.c
    connection.execute(
        agent_tools.update().where(held.agent_id == agent_id, held.tool_id == tool_id),
        {"requires_approval": required},
    )


def actions_of(record: ToolRecord) -> ToolActions:
    """The actions that a tool can take, for checking it against a constitution."""
    if record.kind == "builtin":
        return BUILT_IN_TOOLS.get(record.name, ToolActions())
    if record.kind == "custom":
        return ToolActions(("net:", f"{UNSEEN_URL}:", *_REACHED_BY_CUSTOM_TOOLS))
    if record.kind != "mcp":
        return ToolActions()
    if host := record.definition.get("host"):
        return ToolActions((f"{UNSEEN_URL}:",), (f"net:{host}",))
    return ToolActions((f"{UNSEEN_URL}:", "read:workspace", "write:workspace"), reads_to_write=True)
