"""`Session`: one connection to an MCP server, which stays open until it is closed or breaks."""

import asyncio
import contextlib
import contextvars
import logging
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any, TypeVar

from mcp import Client, MCPError
from mcp.client.oauth import AuthorizationRequiredError, OAuthError
from mcp.shared.exceptions import ConnectionClosedError
from mcp_types import CONNECTION_CLOSED, PARSE_ERROR
from pydantic import ValidationError

from souveraine.core.backend import Backend
from souveraine.domain.inline_secrets import masked
from souveraine.domain.text import clean, clip
from souveraine.errors import Invalid, SouveraineError, TooLarge
from souveraine.store.agent.mcp_config import HttpConfig, McpConfig, McpServer
from souveraine.store.agent.mcp_servers import Listing
from souveraine_consciousness.common.mcp_client import listing, oauth
from souveraine_consciousness.common.mcp_client.guarded_transport import NotSent, RequestFailed
from souveraine_consciousness.common.mcp_client.http import Endpoint
from souveraine_consciousness.common.mcp_client.outcomes import Result, SessionExpired, SignInNeeded
from souveraine_consciousness.common.mcp_client.results import read_result
from souveraine_consciousness.common.mcp_client.stdio import Program
from souveraine_consciousness.common.sandbox import Sandbox

T = TypeVar("T")

PROBE_SECONDS = 15.0
_CLOSE_SECONDS = 3
_MAX_LISTED = 2000
_PROBLEM_TOKENS = 1000
_SHORTEST_MASKED = 8

# The SDK logs URLs and what servers send. Every failure is reported to the caller instead.
logging.getLogger("mcp").setLevel(logging.CRITICAL + 1)

_listed: contextvars.ContextVar[list[Any]] = contextvars.ContextVar("listed")
"""Collects the tools of a listing as the server wrote them."""


class Session:
    """A stdio server runs in `box`. Every failure is raised as an `Invalid` that holds no secret."""

    def __init__(self, backend: Backend, server: McpServer, config: McpConfig, box: Sandbox) -> None:
        self._seconds = backend.settings.tools.timeout_seconds
        self._server = server
        self._peer: Endpoint | Program
        if isinstance(config, HttpConfig):
            auth = oauth.Account(backend, server, config).auth if config.may_use_oauth() else None
            self._peer = Endpoint(config, config.allowed_hosts(backend.settings), auth)
        else:
            self._peer = Program(backend.settings, config, box)
        self._opened: asyncio.Future[Client | Exception] = asyncio.Future()
        self._closing = asyncio.Event()
        self._holder: asyncio.Task[None] | None = None
        self._ended = ""
        self.in_doubt = False
        """Whether a request went unanswered, so that the server may be stuck."""

    @property
    def holds_state(self) -> bool:
        return self._peer.holds_state

    @property
    def cannot_write(self) -> bool:
        return isinstance(self._peer, Program) and self._peer.cannot_write

    @property
    def ended(self) -> str:
        """Why the session is over, or "" while it is not."""
        return self._masked(self._ended or self._peer.ended)

    async def open(self) -> None:
        # A session outlasts its first turn, and the task that enters the SDK's task groups must leave them.
        self._holder = asyncio.create_task(self._hold(), context=contextvars.Context())
        try:
            async with asyncio.timeout(self._seconds):
                await self._client()
        except Exception as error:
            raise self._failure(error) from None

    async def close(self, reason: str = "it was closed") -> None:
        self._ended = self._ended or self._peer.ended or reason
        self._closing.set()
        if self._holder:
            seconds = _CLOSE_SECONDS if self._opened.done() else 0
            asyncio.get_running_loop().call_later(seconds, self._holder.cancel)
            await asyncio.wait([self._holder])

    async def responds(self) -> bool:
        """Asks for the tools, since not every version of the protocol has `ping`."""
        try:
            async with asyncio.timeout(min(PROBE_SECONDS, self._seconds)):
                await (await self._client()).list_tools()
        except (TimeoutError, ConnectionClosedError):
            return False
        except Exception as error:
            return not _is_refusal(error)
        self.in_doubt = False
        return True

    async def list_tools(self) -> Listing:
        found = await asyncio.to_thread(listing.read_listing, await self._ask(_all_tools))
        return replace(found, skipped=[replace(s, reason=self._masked(s.reason)) for s in found.skipped])

    async def call(
        self, name: str, arguments: dict[str, Any], output_schema: dict[str, Any] | None = None
    ) -> Result:
        returned = await self._ask(lambda client: client.call_tool(name, arguments), has_effects=True)
        return await asyncio.to_thread(read_result, returned, output_schema, self._masked)

    async def _hold(self) -> None:
        # The handshake comes first, because the newer protocol has no sessions for a server to keep state in.
        for mode in ("legacy", "auto"):
            try:
                async with Client(
                    self._peer.transport(),
                    mode=mode,
                    cache=None,
                    validate_tool_results=False,
                    middleware=[_spare_good_tools],
                ) as client:
                    self._opened.set_result(client)
                    await self._closing.wait()
                return
            except Exception as raised:
                error = _first(raised)
            refused = isinstance(error, MCPError) and error.code not in (CONNECTION_CLOSED, PARSE_ERROR)
            if self._opened.done() or not refused:
                break
        if self._opened.done():
            self._ended = self._ended or self._describe(error)
        else:
            self._opened.set_result(error)

    async def _client(self) -> Client:
        if isinstance(opened := await asyncio.shield(self._opened), Exception):
            raise opened
        return opened

    async def _ask(self, question: Callable[[Client], Awaitable[T]], *, has_effects: bool = False) -> T:
        try:
            async with asyncio.timeout(self._seconds):
                return await question(await self._client())
        except asyncio.CancelledError:
            self.in_doubt = True
            raise
        except Exception as error:
            # The protocol says 404 for an unknown session, but many servers answer 400.
            if self.holds_state and _is_refusal(error) and not await self.responds():
                self._ended = "the server no longer knew it"
                raise SessionExpired(
                    f"the MCP server {self._server.name} drops its sessions at once"
                ) from None
            unanswered = isinstance(error, TimeoutError | ConnectionClosedError | RequestFailed)
            self.in_doubt |= unanswered
            unsure = has_effects and unanswered and not isinstance(error, NotSent)
            raise self._failure(error, "\nThe call may or may not have run." * unsure) from None

    def _failure(self, error: Exception, ending: str = "") -> Invalid:
        kind = SignInNeeded if isinstance(error, AuthorizationRequiredError) else Invalid
        problem = clip(self._masked(self._describe(error)), _PROBLEM_TOKENS)
        return kind(f"the MCP server {self._server.name} failed: {problem}{ending}")

    def _describe(self, error: Exception) -> str:
        match error:
            case TimeoutError():
                return f"it gave no answer within {self._seconds:g} s"
            case OAuthError():
                return oauth.describe(error, self._server.id)
            case ConnectionClosedError():
                cause = error.__cause__
                return self.ended or str(cause if isinstance(cause, RequestFailed) else error)
            case MCPError() if "validation error" in str(error) and error.code == PARSE_ERROR:
                return "its answer does not follow the protocol"
            case MCPError() | RequestFailed() | SouveraineError():
                return str(error)
            case ValidationError():
                place = ".".join(map(str, error.errors()[0]["loc"][:2]))
                return f"its answer does not follow the protocol, at {place or 'the top'}"
        return self.ended or f"it gave no usable answer ({type(error).__name__})"

    def _masked(self, text: str) -> str:
        secrets = (secret for secret in self._peer.secrets.copy() if len(secret) >= _SHORTEST_MASKED)
        return clean(masked(text, secrets, "[secret]"))


def _first(error: Exception) -> Exception:
    return _first(error.exceptions[0]) if isinstance(error, ExceptionGroup) else error


def _is_refusal(error: Exception) -> bool:
    return isinstance(error, RequestFailed) and error.status in (400, 404)


async def _spare_good_tools(message: Any, send: Callable[[Any], Awaitable[dict[str, Any]]]) -> dict[str, Any]:
    answer = await send(message)
    if message.method == "tools/list" and isinstance(entries := answer.get("tools"), list):
        with contextlib.suppress(LookupError):
            _listed.get().extend(entries)
        return answer | {"tools": listing.for_the_sdk(entries)}
    # Servers that return only structured content often leave this out.
    return {"content": [], **answer} if "structuredContent" in answer else answer


async def _all_tools(client: Client) -> list[Any]:
    entries: list[Any] = []
    collecting, cursor = _listed.set(entries), None
    try:
        for _ in range(_MAX_LISTED):
            cursor = (await client.list_tools(cursor=cursor)).next_cursor
            if len(entries) > _MAX_LISTED:
                break
            if not cursor:
                return entries
    finally:
        _listed.reset(collecting)
    raise TooLarge(f"it offers more than {_MAX_LISTED} tools")
