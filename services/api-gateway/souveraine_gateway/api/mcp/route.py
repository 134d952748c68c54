"""The route of the MCP server."""

import asyncio
import importlib

from fastapi import Request, Response

from souveraine_gateway.http.dependencies import Context, OwnedAgent
from souveraine_gateway.http.routing import new_router
from souveraine_gateway.http.sockets import check_origin

router = new_router("memory")


@router.post("/agents/{agent_id}/mcp")
async def serve_mcp(context: Context, request: Request, agent: OwnedAgent) -> Response:
    """The agent's memory as an MCP server, over streamable HTTP."""
    check_origin(context.settings.server, request.headers)  # The protocol requires it.
    body = await request.body()
    # The first import takes long enough to hold up every other request.
    await asyncio.to_thread(importlib.import_module, "souveraine_gateway.api.mcp.transport")
    from souveraine_gateway.api.mcp.transport import answer

    return await answer(context, agent, request, body)
