"""MCP's two transports over HTTP, limited in size and to the server's own host."""

import contextlib
from collections.abc import AsyncIterator, Collection

import httpx2
from mcp.client._transport import TransportStreams
from mcp.client.sse import sse_client
from mcp.client.streamable_http import MCP_SESSION_ID, streamable_http_client
from mcp_types import JSONRPCError

from souveraine.runtime.addresses import host_and_port
from souveraine.store.agent.mcp_config import HttpConfig
from souveraine_consciousness.common.mcp_client.guarded_transport import (
    GuardedTransport,
    NotSent,
    RequestFailed,
)
from souveraine_consciousness.common.mcp_client.limits import MAX_BYTES, TOO_LARGE, FloodMeter

_CONNECT_SECONDS = 10


class Endpoint:
    def __init__(self, config: HttpConfig, allowed_hosts: Collection[str], auth: httpx2.Auth | None) -> None:
        self.config = config
        self.allowed_hosts = allowed_hosts
        self.auth = auth
        self.is_sse = config.mcp_server_type == "sse"
        self.secrets = set(config.secrets())
        self.holds_state = self.is_sse
        """Whether the server ties anything to this session."""
        self.ended = ""
        """Why the session is over, once it is."""

    @contextlib.asynccontextmanager
    async def transport(self) -> AsyncIterator[TransportStreams]:
        self.ended = ""
        url = self.config.server_url
        client = httpx2.AsyncClient(
            transport=_ServerTransport(self),
            headers={"User-Agent": "Souveraine", **self.config.headers(), "Accept-Encoding": "identity"},
            auth=self.auth,
            timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),
            trust_env=False,
        )
        if self.is_sse:
            async with sse_client(
                url, httpx_client_factory=lambda *_, **__: client, max_sse_event_size=MAX_BYTES
            ) as streams:
                yield streams
        else:
            async with (
                client,
                streamable_http_client(
                    url, http_client=client, max_sse_event_size=2 * MAX_BYTES, keep_open_on_network_error=True
                ) as streams,
            ):
                yield streams


class _ServerTransport(GuardedTransport):
    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint.allowed_hosts)
        self.endpoint = endpoint
        self.meter = FloodMeter()

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        if not self._is_own(request.url):
            raise NotSent("it redirects to another host or port")
        if credentials := request.headers.get("authorization"):
            self.endpoint.secrets.add(credentials.rpartition(" ")[2])
        if request.method == "POST":
            self.meter.reset()
        response = await super().handle_async_request(request)
        assert isinstance(response.stream, httpx2.AsyncByteStream)
        if problem := self._problem(request, response):
            async with contextlib.aclosing(response):
                said = await _stated_error(response.stream) if response.is_error else ""
            raise RequestFailed(problem + said + self._advice(request, response), response.status_code)
        self.endpoint.holds_state |= MCP_SESSION_ID in response.headers
        stays_open = request.method == "GET" and response.is_success
        response.stream = _EventStream(response.stream, self) if stays_open else _Answer(response.stream)
        return response

    def _is_own(self, url: httpx2.URL) -> bool:
        return host_and_port(str(url)) == host_and_port(self.endpoint.config.server_url)

    def _advice(self, request: httpx2.Request, response: httpx2.Response) -> str:
        """For the answer that a server of the other transport gives to the first request."""
        if self.endpoint.is_sse and request.method == "GET" and response.status_code in (400, 405):
            return "; try streamable_http as its mcp_server_type"
        if not self.endpoint.holds_state and request.method == "POST" and response.status_code == 405:
            return "; check its URL, or try sse as its mcp_server_type"
        return ""

    def _problem(self, request: httpx2.Request, response: httpx2.Response) -> str | None:
        """What is wrong with a response, unless the SDK is to deal with it."""
        status, headers = response.status_code, response.headers
        # Compression would defeat the limit on size.
        if headers.get("content-encoding", "identity").lower() != "identity":
            return "it sent a compressed answer, which was not asked for"
        if response.has_redirect_location and not self._is_own(request.url.join(headers["location"])):
            return f"it redirects to another host or port, with status {status}"
        challenges = status == 401 or (
            status == 403 and "insufficient_scope" in headers.get("www-authenticate", "")
        )
        in_session = self.endpoint.is_sse or MCP_SESSION_ID in request.headers
        # Outside a session, these carry the protocol's own errors.
        explains = status in (400, 404) and "json" in headers.get("content-type", "") and not in_session
        if status < 400 or explains or (challenges and self.endpoint.auth):
            return None
        return f"it answered with status {status}"


async def _stated_error(body: httpx2.AsyncByteStream) -> str:
    """The message of a JSON-RPC error, which may tell the model what to correct."""
    with contextlib.suppress(ValueError, httpx2.TransportError):
        content = b"".join([chunk async for chunk in _Answer(body)])
        return f": {JSONRPCError.model_validate_json(content).error.message}"
    return ""


class _Answer(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream) -> None:
        self._stream = stream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._stream:
            if (size := size + len(chunk)) > MAX_BYTES:
                raise RequestFailed(TOO_LARGE)
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()


class _EventStream(httpx2.AsyncByteStream):
    """The stream on which a server speaks when it likes. An `sse` session ends with it."""

    def __init__(self, stream: httpx2.AsyncByteStream, transport: _ServerTransport) -> None:
        self._stream = stream
        self._meter = transport.meter
        self._endpoint = transport.endpoint

    async def __aiter__(self) -> AsyncIterator[bytes]:
        problem, unbroken = None, 0
        try:
            async for chunk in self._stream:
                unbroken = len(chunk.rpartition(b"\n")[2]) + unbroken * (b"\n" not in chunk)
                if problem := TOO_LARGE if unbroken >= MAX_BYTES else self._meter.count(len(chunk)):
                    raise RequestFailed(problem)
                yield chunk
        finally:
            if self._endpoint.is_sse:
                self._endpoint.ended = problem or "its stream ended"

    async def aclose(self) -> None:
        await self._stream.aclose()
