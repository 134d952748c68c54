"""MCP's streamable HTTP transport, limited in size and to the addresses that were checked."""

import contextlib
from collections.abc import AsyncIterator

import httpx2
from mcp.client._transport import TransportStreams
from mcp.client.streamable_http import streamable_http_client

from souveraine.runtime.addresses import Destination, host_and_port
from souveraine.store.agent.mcp_config import HttpConfig
from souveraine_consciousness.common.mcp_client import FLOODED, MAX_BYTES

_CONNECT_SECONDS = 10


class Endpoint(httpx2.AsyncHTTPTransport):
    def __init__(self, config: HttpConfig, destination: Destination) -> None:
        super().__init__()
        self._config = config
        self._to = destination
        self._size = 0
        self.problem = ""
        """What went wrong, in words that hold no URL."""

    @contextlib.asynccontextmanager
    async def transport(self) -> AsyncIterator[TransportStreams]:
        async with (
            httpx2.AsyncClient(
                transport=self,
                headers={"User-Agent": "Souveraine", **self._config.headers(), "Accept-Encoding": "identity"},
                timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),
                trust_env=False,
            ) as client,
            streamable_http_client(
                self._config.server_url, http_client=client, max_sse_event_size=None
            ) as streams,
        ):
            yield streams

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        if host_and_port(str(request.url)) != (self._to.host, self._to.port):
            raise self.failure("it redirects to another host or port")
        response = await self._send_pinned(request)
        # Compression would defeat the limit on size.
        if response.headers.get("content-encoding", "identity").lower() != "identity":
            await response.aclose()
            raise self.failure("it sent a compressed answer, which was not asked for")
        if request.method == "POST":
            self.problem = f"it answered with status {response.status_code}" * (response.status_code >= 300)
        assert isinstance(response.stream, httpx2.AsyncByteStream)
        response.stream = _Counted(response.stream, self)
        return response

    def count(self, size: int) -> None:
        self._size += size
        if self._size > MAX_BYTES:
            raise self.failure(FLOODED)

    def failure(self, problem: str) -> httpx2.TransportError:
        self.problem = problem
        return httpx2.TransportError(problem)

    async def _send_pinned(self, request: httpx2.Request) -> httpx2.Response:
        """Connects to a checked address. The name still goes in `Host`, and the certificate must match it."""
        reason = ""
        for address in self._to.addresses:
            pinned = httpx2.Request(
                request.method,
                request.url.copy_with(host=address),
                headers=request.headers,
                stream=request.stream,
                extensions={**request.extensions, "sni_hostname": self._to.host},
            )
            try:
                return await super().handle_async_request(pinned)
            except (httpx2.ConnectError, httpx2.ConnectTimeout) as error:
                reason = str(error) or "no answer"
        raise self.failure(f"cannot connect to {self._to.host}: {reason}")


class _Counted(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream, endpoint: Endpoint) -> None:
        self._stream = stream
        self._endpoint = endpoint

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for chunk in self._stream:
            self._endpoint.count(len(chunk))
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()
