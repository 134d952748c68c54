"""Answers one MCP request with a server made for it, so that any gateway can answer the next."""

import json
import logging
from contextlib import suppress
from typing import Any
from urllib.parse import quote, unquote

from fastapi import Request, Response
from mcp.server.streamable_http import MCP_SESSION_ID_HEADER
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp_types import CLIENT_INFO_META_KEY
from starlette.types import Message

from souveraine.domain.text import parse_json, printable_line
from souveraine.errors import Invalid, TooLarge
from souveraine.store.agent.agents import Agent
from souveraine_gateway.api.mcp.server import server_for
from souveraine_gateway.usecases.context import RequestContext
from souveraine_gateway.usecases.memory_server import MemoryClient

MAX_BYTES = 4 << 20
MAX_NAME = 64
_UNNAMED = "MCP client"

# It would log the start and the end of every request's server.
logging.getLogger("mcp").setLevel(logging.WARNING)


async def answer(context: RequestContext, agent: Agent, request: Request, body: bytes) -> Response:
    if len(body) > MAX_BYTES:
        raise TooLarge(f"an MCP request has at most {MAX_BYTES >> 20} MiB")
    sent = None
    with suppress(Invalid):  # The library words that error.
        sent = parse_json(body)
        body = json.dumps(sent, ensure_ascii=False).encode()
    name = _client_name(sent, request.headers.get(MCP_SESSION_ID_HEADER, ""))
    server = server_for(MemoryClient.of(context, agent, name))
    response = await _exchange(
        StreamableHTTPSessionManager(server, json_response=True, stateless=True), request, body
    )
    if _at(sent, "method") == "initialize":
        # Before the revision of 2026-07-28 a client names itself only once, but repeats this id ever after.
        response.headers[MCP_SESSION_ID_HEADER] = quote(name, safe="")
    return response


def _client_name(sent: Any, session_id: str) -> str:
    info = _at(sent, "params", "_meta", CLIENT_INFO_META_KEY) or _at(sent, "params", "clientInfo")
    name = _at(info, "name")
    return printable_line(name if isinstance(name, str) else unquote(session_id), MAX_NAME) or _UNNAMED


def _at(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


async def _exchange(manager: StreamableHTTPSessionManager, request: Request, body: bytes) -> Response:
    """The library is an ASGI application, and the body has been read already."""
    unread: list[Message] = [{"type": "http.request", "body": body}]
    sent: list[Message] = []

    async def receive() -> Message:
        return unread.pop() if unread else await request.receive()

    async def send(message: Message) -> None:
        sent.append(message)

    async with manager.run():
        await manager.handle_request(request.scope, receive, send)
    start, *parts = sent
    headers = {name.decode(): value.decode() for name, value in start["headers"]}
    return Response(b"".join(part.get("body", b"") for part in parts), start["status"], headers)
