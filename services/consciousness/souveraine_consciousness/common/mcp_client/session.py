"""`Session`: lists or calls an MCP server's tools. It connects anew each time, and holds nothing between."""

import asyncio
import json
import logging
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import mcp_types as types
from mcp import Client, MCPError

from souveraine.domain.text import clean, clip, parse_json
from souveraine.errors import Invalid, SouveraineError, TooLarge
from souveraine.runtime.addresses import Destination
from souveraine.settings import Settings
from souveraine.store.agent.mcp_config import HttpConfig, McpConfig
from souveraine.store.agent.mcp_servers import OfferedTool
from souveraine.store.agent.tools import MAX_TOOLS_PER_USER
from souveraine_consciousness.common.mcp_client.http import Endpoint
from souveraine_consciousness.common.mcp_client.stdio import Program
from souveraine_consciousness.common.sandbox import Sandbox

T = TypeVar("T")

MAX_RESULT_TOKENS = 15_000
_DESCRIPTION_TOKENS = 2000
_SHORTEST_MASKED = 8

# The SDK logs URLs and what servers send. Every failure is reported to the caller instead.
logging.getLogger("mcp").setLevel(logging.CRITICAL + 1)


class Session:
    """`place` is a sandbox for a stdio server, or a checked destination for a URL. Raises `Invalid`."""

    def __init__(
        self, settings: Settings, name: str, config: McpConfig, place: Sandbox | Destination
    ) -> None:
        self._seconds = settings.tools.timeout_seconds
        self._name = name
        self._secrets = sorted(config.secrets(), key=len, reverse=True)
        self._peer: Endpoint | Program
        if isinstance(config, HttpConfig):
            assert isinstance(place, Destination)
            self._peer = Endpoint(config, place)
        else:
            assert isinstance(place, Sandbox)
            self._peer = Program(settings, config, place)

    async def list_tools(self) -> list[OfferedTool]:
        return await self._ask(_all_tools)

    async def call(self, name: str, arguments: dict[str, Any]) -> str:
        result = await self._ask(lambda client: client.call_tool(name, arguments))
        text = "\n".join(map(_as_text, result.content))
        if not text and result.structured_content is not None:
            text = json.dumps(result.structured_content, ensure_ascii=False)
        if result.is_error:
            raise Invalid(self._masked(text) or f"{name} failed")
        return self._masked(text) or "(no output)"

    async def _ask(self, question: Callable[[Client], Awaitable[T]]) -> T:
        answers, problem = [], None
        try:
            async with (
                asyncio.timeout(self._seconds),
                # A result's schema is the server's own, and checking it would run the server's patterns here.
                Client(self._peer.transport(), validate_tool_results=False, cache=None) as client,
            ):
                try:
                    answers.append(await question(client))
                except Exception as error:
                    problem = self._describe(error)
        except Exception as error:
            problem = problem or self._describe(error)
        # An answer counts even if closing the session fails.
        if answers:
            return answers[0]
        raise Invalid(self._masked(f"the MCP server {self._name} failed: {problem}"))

    def _describe(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, TimeoutError):
            return f"it gave no answer within {self._seconds:g} s"
        if isinstance(error, MCPError | SouveraineError):
            return self._peer.problem or str(error)
        return self._peer.problem or f"it gave no usable answer ({type(error).__name__})"

    def _masked(self, text: str) -> str:
        for secret in self._secrets:
            if len(secret) >= _SHORTEST_MASKED:
                text = text.replace(secret, "[secret]")
        return clip(clean(text), MAX_RESULT_TOKENS)


async def _all_tools(client: Client) -> list[OfferedTool]:
    offered: list[OfferedTool] = []
    cursor = None
    for _ in range(MAX_TOOLS_PER_USER):
        page = await client.list_tools(cursor=cursor)
        offered += map(_offered, page.tools)
        if len(offered) > MAX_TOOLS_PER_USER:
            break
        if not (cursor := page.next_cursor):
            return offered
    raise TooLarge(f"it offers more than {MAX_TOOLS_PER_USER} tools")


def _offered(tool: types.Tool) -> OfferedTool:
    """A tool, with its parameters made an object schema. Providers refuse a prompt with any other kind."""
    schema = parse_json(json.dumps(tool.input_schema))
    properties = schema.get("properties")
    schema |= {"type": "object", "properties": properties if isinstance(properties, dict) else {}}
    return OfferedTool(clean(tool.name), clip(clean(tool.description or ""), _DESCRIPTION_TOKENS), schema)


def _as_text(block: types.ContentBlock) -> str:
    match block:
        case (
            types.TextContent(text=text)
            | types.EmbeddedResource(resource=types.TextResourceContents(text=text))
        ):
            return text
        case types.ResourceLink():
            return f"[{block.name}: {block.uri}]"
        case _:
            return f"[{block.type} left out]"
