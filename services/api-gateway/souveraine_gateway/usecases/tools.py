"""The tools that a user can attach: the server's, and the user's own."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace

from sqlalchemy import Connection

from souveraine.core import worker_rpc
from souveraine.domain.ids import new_id
from souveraine.domain.tool_source import is_stub, parse_source
from souveraine.errors import Conflict, Forbidden, Invalid, NotFound, Unavailable
from souveraine.store.agent import tools
from souveraine.store.agent.tools import ToolRecord
from souveraine.v1.errands_pb2 import PrepareTool, ToolPrepared, TrySandbox
from souveraine_gateway.schemas.common import Json
from souveraine_gateway.schemas.tools import NewTool, ToolQuery, ToolSearch, ToolUpdate, tool_json
from souveraine_gateway.usecases.context import RequestContext


async def list_tools(context: RequestContext) -> list[ToolRecord]:
    """Oldest first."""
    records = await context.gateway.store.read(tools.usable_tools, context.caller.user_id)
    return sorted(records, key=lambda record: record.created_at)


async def search_tools(context: RequestContext, body: ToolSearch) -> list[Json]:
    """Ranks tools by the words that they share with the query."""
    wanted = _words(body.query or "")
    found: list[Json] = []
    for tool in filter(
        ToolQuery(tool_types=tuple(body.tool_types or ())).admits, map(tool_json, await list_tools(context))
    ):
        hits = 2 * len(wanted & _words(tool["name"])) + len(wanted & _words(tool["description"]))
        if (hits or not body.query) and (not body.tags or set(body.tags) & set(tool["tags"])):
            found.append({"tool": tool, "combined_score": hits / (3 * len(wanted) or 1)})
    return sorted(found, key=lambda result: -result["combined_score"])[: body.limit]


async def get_tool(context: RequestContext, tool_id: str) -> ToolRecord:
    return _by_id(await list_tools(context), tool_id)


async def create_tool(context: RequestContext, body: NewTool, *, replacing: bool) -> ToolRecord:
    new = body.applied_to(ToolRecord(new_id("tool"), context.caller.user_id, "", "custom", "", {}))
    await _prepare(context, new)

    def transaction(connection: Connection) -> ToolRecord:
        record, usable = new, tools.lock_tools(connection, context.caller.user_id)
        if replacing and (old := next((t for t in usable if t.user_id and t.name == new.name), None)):
            if old.kind != "custom":
                raise Conflict(f"the name {old.name} belongs to a tool of another kind")
            # Sending the code again does not lift a need for approval.
            guarded = old.requires_approval and body.default_requires_approval is None
            approval = new.requires_approval or guarded
            record = replace(new, id=old.id, created_at=old.created_at, requires_approval=approval)
        tools.save_tool(connection, record, usable)
        return record

    return await context.gateway.store.write(transaction)


async def update_tool(context: RequestContext, tool_id: str, body: ToolUpdate) -> ToolRecord:
    if body.changes_code:
        await _prepare(context, body.applied_to(_custom(await list_tools(context), tool_id)))

    def transaction(connection: Connection) -> ToolRecord:
        usable = tools.lock_tools(connection, context.caller.user_id)
        record = body.applied_to(_custom(usable, tool_id))
        tools.save_tool(connection, record, usable)
        return record

    return await context.gateway.store.write(transaction)


async def delete_tool(context: RequestContext, tool_id: str) -> None:
    def transaction(connection: Connection) -> None:
        tools.delete_tool(
            connection, _custom(tools.lock_tools(connection, context.caller.user_id), tool_id).id
        )

    await context.gateway.store.write(transaction)


async def sandbox_problem(context: RequestContext) -> str | None:
    """Why a turn worker cannot start a sandbox, if it cannot."""
    try:
        await worker_rpc.send(context.gateway.bus, context.settings, TrySandbox(), TrySandbox)
    except (Invalid, Unavailable) as error:
        return str(error)
    return None


async def _prepare(context: RequestContext, record: ToolRecord) -> None:
    """Has a turn worker refuse the tool if it could not run. A client's stub needs no worker or sandbox."""
    if not (source := record.definition.get("source_code")):
        return
    if not is_stub(parse_source(source, record.name)[1]) or record.definition.get("pip_requirements"):
        request = PrepareTool(record=json.dumps(vars(record), ensure_ascii=False))
        await worker_rpc.send(context.gateway.bus, context.settings, request, ToolPrepared)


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
