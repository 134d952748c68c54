"""The tools that a user can attach: the server's, and the user's own."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Literal

from fastapi import Query
from pydantic import AfterValidator, Field
from sqlalchemy import Connection

from souveraine.domain.ids import new_id
from souveraine.errors import Conflict, Forbidden, NotFound
from souveraine.store.agent import tools
from souveraine.store.agent.tools import ToolRecord
from souveraine_gateway.context import Visit, Visiting, new_router
from souveraine_gateway.wire.common import Body, Json, OrderedPaging
from souveraine_gateway.wire.tools import NewTool, ToolUpdate, tool_json

router = new_router("tools")

Several = Annotated[
    tuple[str, ...], AfterValidator(lambda given: tuple(one for text in given for one in text.split(",")))
]
"""Repeated, or separated by commas."""


class ToolQuery(OrderedPaging):
    order: Literal["asc", "desc"] = "desc"
    name: str | None = None
    names: Several = ()
    tool_ids: Several = ()
    tool_types: Several = ()
    exclude_tool_types: Several = ()
    search: str = ""
    return_only_letta_tools: bool = False

    def admits(self, tool: Json) -> bool:
        return (
            self.name in (None, tool["name"])
            and tool["name"] in (self.names or [tool["name"]])
            and tool["id"] in (self.tool_ids or [tool["id"]])
            and tool["tool_type"] in (self.tool_types or [tool["tool_type"]])
            and tool["tool_type"] not in self.exclude_tool_types
            and self.search.casefold() in tool["name"].casefold()
            and (tool["tool_type"].startswith("letta_") or not self.return_only_letta_tools)
        )


class ToolSearch(Body):
    query: Annotated[str, Field(max_length=1000)] | None = None
    tags: list[str] | None = None
    tool_types: list[str] | None = None
    limit: Annotated[int, Field(ge=1)] = 50


@router.get("/tools")
async def list_tools(visit: Visiting, query: Annotated[ToolQuery, Query()]) -> list[Json]:
    return query.of(list(filter(query.admits, await _usable(visit))))


@router.get("/tools/count")
async def count_tools(visit: Visiting, query: Annotated[ToolQuery, Query()]) -> int:
    return sum(map(query.admits, await _usable(visit)))


@router.post("/tools/search")
async def search_tools(visit: Visiting, body: ToolSearch) -> list[Json]:
    """By words, whatever `search_mode` says. A word in the name counts double."""
    wanted = _words(body.query or "")
    found: list[Json] = []
    for tool in filter(ToolQuery(tool_types=tuple(body.tool_types or ())).admits, await _usable(visit)):
        hits = 2 * len(wanted & _words(tool["name"])) + len(wanted & _words(tool["description"]))
        if (hits or not wanted) and (not body.tags or set(body.tags) & set(tool["tags"])):
            found.append({"tool": tool, "combined_score": hits / (3 * len(wanted) or 1)})
    return sorted(found, key=lambda result: -result["combined_score"])[: body.limit]


@router.post("/tools/add-base-tools")
async def add_base_tools(visit: Visiting) -> list[Json]:
    """They are always there, so this only lists them."""
    return list(filter(ToolQuery(return_only_letta_tools=True).admits, await _usable(visit)))


@router.post("/tools")
async def create_tool(visit: Visiting, body: NewTool) -> Json:
    return await _add(visit, body, replacing=False)


@router.put("/tools")
async def upsert_tool(visit: Visiting, body: NewTool) -> Json:
    return await _add(visit, body, replacing=True)


@router.get("/tools/{tool_id}")
async def retrieve_tool(visit: Visiting, tool_id: str) -> Json:
    return tool_json(
        _by_id(await visit.gateway.store.read(tools.usable_tools, visit.caller.user_id), tool_id)
    )


@router.patch("/tools/{tool_id}")
async def update_tool(visit: Visiting, tool_id: str, body: ToolUpdate) -> Json:
    def transaction(connection: Connection) -> ToolRecord:
        usable = tools.lock_tools(connection, visit.caller.user_id)
        record = body.applied_to(_custom(usable, tool_id))
        tools.save_tool(connection, record, usable)
        return record

    return tool_json(await visit.gateway.store.write(transaction))


@router.delete("/tools/{tool_id}")
async def delete_tool(visit: Visiting, tool_id: str) -> Json:
    def transaction(connection: Connection) -> None:
        tools.delete_tool(connection, _custom(tools.lock_tools(connection, visit.caller.user_id), tool_id).id)

    await visit.gateway.store.write(transaction)
    return {"id": tool_id, "deleted": True}


async def _usable(visit: Visit) -> list[Json]:
    records = await visit.gateway.store.read(tools.usable_tools, visit.caller.user_id)
    return [tool_json(record) for record in sorted(records, key=lambda record: record.created_at)]


async def _add(visit: Visit, body: NewTool, *, replacing: bool) -> Json:
    new = body.applied_to(ToolRecord(new_id("tool"), visit.caller.user_id, "", "custom", "", {}))

    def transaction(connection: Connection) -> ToolRecord:
        record, usable = new, tools.lock_tools(connection, visit.caller.user_id)
        if replacing and (old := next((t for t in usable if t.user_id and t.name == new.name), None)):
            if old.kind != "custom":
                raise Conflict(f"the name {old.name} belongs to a tool of another kind")
            # Sending the code again does not lift a need for approval.
            guarded = old.requires_approval and body.default_requires_approval is None
            approval = new.requires_approval or guarded
            record = replace(new, id=old.id, created_at=old.created_at, requires_approval=approval)
        tools.save_tool(connection, record, usable)
        return record

    return tool_json(await visit.gateway.store.write(transaction))


def _by_id(usable: Sequence[ToolRecord], tool_id: str) -> ToolRecord:
    if record := next((record for record in usable if record.id == tool_id), None):
        return record
    raise NotFound(f"Tool {tool_id} not found")


def _custom(usable: Sequence[ToolRecord], tool_id: str) -> ToolRecord:
    if (record := _by_id(usable, tool_id)).kind != "custom":
        raise Forbidden(f"{record.name} is not a custom tool, so it cannot be changed or deleted here")
    return record


def _words(text: str) -> set[str]:
    return {word.removesuffix("s") for word in re.findall(r"[^\W_]+", text.casefold())}
