"""The HTTP client for one provider."""

import asyncio
import json
import re
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
from pydantic_core import to_json

from souveraine.settings.bifrost import BifrostSettings, ProviderSettings
from souveraine.v1.bifrost_pb2 import ChatDelta
from souveraine_bifrost.errors import ModelError, invalid, parse_error, retry_after
from souveraine_bifrost.formats import provider_format
from souveraine_bifrost.formats.base import WireFormat
from souveraine_bifrost.quirks.json_values import Json
from souveraine_bifrost.replies.reply import Reply

MAX_BODY_BYTES = 16 * 1024 * 1024
"""The limit for a response that is read whole, and for one line of a stream."""
_MAX_ERROR_BYTES = 64 * 1024
_GET_SECONDS = 10
_USAGE_SECONDS = 5
"""The wait after the finish reason, when only usage can follow."""
_CLOSE_SECONDS = 0.1
"""The wait after `[DONE]`. A response that is read to its end leaves the connection fit for reuse."""


def open_session(settings: BifrostSettings) -> aiohttp.ClientSession:
    # Not httpx: its pool's cost per call grows with the square of the connections in it.
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=60),
        timeout=aiohttp.ClientTimeout(total=None, connect=settings.connect_seconds),
        cookie_jar=aiohttp.DummyCookieJar(),
        headers={"User-Agent": "souveraine"},
    )


def api_root(base_url: str) -> str:
    """The base of a format's path: the address as given if it names a version, or else with `/v1`."""
    url = re.sub(r"/(chat/completions|messages|responses)$", "", base_url.rstrip("/"))
    return url if re.search(r"/v\d+[a-z0-9]*(/|$)", urlsplit(url).path) else f"{url}/v1"


def _proxy_for(url: str) -> str | None:
    # Looked up once: aiohttp's `trust_env` does it in a thread on every request.
    parts = urlsplit(url)
    local = parts.hostname in ("localhost", "127.0.0.1", "::1")
    return None if local or proxy_bypass(parts.netloc) else getproxies().get(parts.scheme)


class Endpoint:
    def __init__(self, session: aiohttp.ClientSession, provider: ProviderSettings, limits: BifrostSettings):
        self.api = api_root(provider.base_url or "")
        self.native = self.api.removesuffix("/v1")
        """The root of a local server's own API."""
        self._session = session
        self._limits = limits
        self._proxy = _proxy_for(self.api)
        self.format = provider_format(provider)
        self._headers = self.format.headers(provider.api_key.get_secret_value() if provider.api_key else None)

    async def get(self, url: str, question: Json | None = None) -> Any:
        """Fetches a page of JSON. With a `question`, it posts that instead."""
        method = "POST" if question else "GET"
        try:
            async with asyncio.timeout(_GET_SECONDS), self._response(method, url, question) as response:
                return json.loads(await _read(response, MAX_BODY_BYTES))
        except TimeoutError as error:
            raise ModelError(f"gave no answer in {_GET_SECONDS} s") from error
        except (ValueError, RecursionError) as error:
            raise invalid("answered with something other than JSON") from error

    async def stream(self, body: Json, wire: WireFormat) -> AsyncGenerator[ChatDelta, None]:
        """Sends a chat request, reads the response into `wire.reply`, and yields deltas as they arrive."""
        url, reply = self.api + wire.path, wire.reply
        deadline = asyncio.get_running_loop().time() + self._limits.first_token_seconds
        try:
            async with self._response("POST", url, body, deadline) as response:
                if response.content_type in ("application/json", "text/html"):
                    async with asyncio.timeout_at(deadline):
                        wire.read_event(await _read(response, MAX_BODY_BYTES))
                    reply.done = True
                else:
                    async for _ in self._read_events(response, wire, deadline):
                        if delta := reply.take_delta():
                            yield delta
        except TimeoutError as error:
            setting = "idle_seconds" if reply.size else "first_token_seconds"
            seconds = getattr(self._limits, setting)
            raise ModelError(f"was silent for {seconds:g} s (bifrost.{setting})", silent=True) from error
        except ModelError:
            if delta := reply.take_delta():
                yield delta
            raise
        reply.finish()
        if delta := reply.take_delta():
            yield delta

    async def _read_events(
        self, response: aiohttp.ClientResponse, wire: WireFormat, deadline: float
    ) -> AsyncIterator[None]:
        now = asyncio.get_running_loop().time
        reply, unended = wire.reply, b""
        while not response.content.at_eof():
            try:
                async with asyncio.timeout_at(deadline):
                    data = await _read_waiting(response.content)
            except (TimeoutError, aiohttp.ClientError):
                if reply.finish_reason or reply.done:
                    return
                raise
            *lines, unended = (unended + data).split(b"\n")
            if len(unended) > MAX_BODY_BYTES:
                raise invalid(f"sent a line of more than {MAX_BODY_BYTES:,} bytes")
            before = (reply.size, reply.finish_reason, reply.done)
            for line in filter(None, lines):
                wire.read_line(line)
            if before != (reply.size, reply.finish_reason, reply.done):
                deadline = now() + self._silence_allowed(reply)
            yield
        wire.read_line(unended)

    def _silence_allowed(self, reply: Reply) -> float:
        if reply.done:
            return _CLOSE_SECONDS
        return _USAGE_SECONDS if reply.finish_reason else self._limits.idle_seconds

    @asynccontextmanager
    async def _response(
        self, method: str, url: str, body: Json | None = None, deadline: float | None = None
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """Makes a request. Leaving early closes the connection, which tells the provider to stop."""
        response = None
        try:
            async with asyncio.timeout_at(deadline):
                # A redirect would take the prompt to a place that the operator did not name.
                response = await self._session.request(
                    method,
                    url,
                    data=body and aiohttp.BytesPayload(to_json(body), content_type="application/json"),
                    headers=self._headers,
                    proxy=self._proxy,
                    allow_redirects=False,
                )
                if response.status >= 300:
                    wait = retry_after(response.headers, datetime.now(UTC))
                    raise parse_error(await _read(response, _MAX_ERROR_BYTES), response.status, wait)
            yield response
        except aiohttp.ConnectionTimeoutError as error:
            seconds = self._limits.connect_seconds
            raise ModelError(f"cannot be reached at {self.api} within {seconds:g} s") from error
        except aiohttp.ClientConnectorError as error:
            raise ModelError(f"cannot be reached at {self.api}: {error.os_error}", transient=True) from error
        except aiohttp.ClientError as error:
            raise ModelError("broke off the connection", transient=True) from error
        finally:
            if response is not None:
                response.release()


async def _read_waiting(body: aiohttp.StreamReader) -> bytes:
    # Once a connection breaks, every public read raises, though what came before is still buffered.
    return (body.exception() and body._read_nowait(-1)) or await body.readany()


async def _read(response: aiohttp.ClientResponse, limit: int) -> str:
    """The body, cut at the limit."""
    try:
        body = await response.content.readexactly(limit)
    except asyncio.IncompleteReadError as ended:
        body = ended.partial
    return body.decode("utf-8-sig", "replace")
