"""Routes for the tools that a user can attach: the server's, and the user's own."""

from typing import Annotated

from fastapi import Query

from souveraine_gateway.http.dependencies import Context
from souveraine_gateway.http.routing import new_router
from souveraine_gateway.schemas.common import Json
from souveraine_gateway.schemas.tools import NewTool, ToolQuery, ToolSearch, ToolUpdate, tool_json
from souveraine_gateway.usecases import tools
from souveraine_gateway.usecases.context import RequestContext

router = new_router("tools")


@router.get("/tools")
async def list_tools(context: Context, query: Annotated[ToolQuery, Query()]) -> list[Json]:
    return query.of(list(filter(query.admits, await _usable(context))))


@router.get("/tools/count")
async def count_tools(context: Context, query: Annotated[ToolQuery, Query()]) -> int:
    return sum(map(query.admits, await _usable(context)))


@router.post("/tools/search")
async def search_tools(context: Context, body: ToolSearch) -> list[Json]:
    """By words. A word in the name counts double."""
    return await tools.search_tools(context, body)


@router.post("/tools/add-base-tools")
async def add_base_tools(context: Context) -> list[Json]:
    """They are always there, so this only lists them."""
    return list(filter(ToolQuery(return_only_letta_tools=True).admits, await _usable(context)))


@router.post("/tools")
async def create_tool(context: Context, body: NewTool) -> Json:
    return tool_json(await tools.create_tool(context, body, replacing=False))


@router.put("/tools")
async def upsert_tool(context: Context, body: NewTool) -> Json:
    return tool_json(await tools.create_tool(context, body, replacing=True))


@router.get("/tools/{tool_id}")
async def retrieve_tool(context: Context, tool_id: str) -> Json:
    return tool_json(await tools.get_tool(context, tool_id))


@router.patch("/tools/{tool_id}")
async def update_tool(context: Context, tool_id: str, body: ToolUpdate) -> Json:
    return tool_json(await tools.update_tool(context, tool_id, body))


@router.delete("/tools/{tool_id}")
async def delete_tool(context: Context, tool_id: str) -> Json:
    await tools.delete_tool(context, tool_id)
    return {"id": tool_id, "deleted": True}


async def _usable(context: RequestContext) -> list[Json]:
    return [tool_json(tool) for tool in await tools.list_tools(context)]
