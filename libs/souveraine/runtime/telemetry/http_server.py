"""A small HTTP server for `/metrics`, `/live` and `/ready`.

It runs on the service's own event loop, so an answer shows that the loop is not stuck. Three GETs do not
justify a web framework's memory in each of seven processes.
"""

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator, Mapping
from http import HTTPStatus

from souveraine.errors import Unavailable
from souveraine.runtime.telemetry.exposition import merge_pages, metrics_page
from souveraine.runtime.telemetry.metrics import BEFORE_SCRAPE
from souveraine.runtime.telemetry.readiness import READINESS

_REQUEST_SECONDS = 10
_SIBLING_SECONDS = 4
_REFRESH_SECONDS = 1


def _host_and_port(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    return host.strip("[]"), int(port)


class TelemetryServer:
    """Serves a process's telemetry together with that of its `siblings`, which are addresses by name."""

    def __init__(self, service: str, siblings: Mapping[str, str]) -> None:
        self._service = service
        self._siblings = siblings

    @contextlib.asynccontextmanager
    async def listening(self, address: str) -> AsyncIterator[None]:
        try:
            server = await asyncio.start_server(self._serve, *_host_and_port(address))
        except OSError as error:
            reason = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
            raise Unavailable(f"cannot listen on {address}: {reason}; change telemetry.listen") from error
        with contextlib.closing(server):
            yield

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer), contextlib.suppress(OSError, EOFError, asyncio.LimitOverrunError):
            async with asyncio.timeout(_REQUEST_SECONDS):
                head = (await reader.readuntil(b"\r\n\r\n")).decode("latin-1")
                method, _, rest = head.partition(" ")
                status, text = await self._answer(method, rest.partition(" ")[0].partition("?")[0])
                body = text.encode()
                writer.write(
                    f"HTTP/1.1 {status.value} {status.phrase}\r\nConnection: close\r\n"
                    "Content-Type: text/plain; version=0.0.4; charset=utf-8\r\n"
                    f"Content-Length: {len(body)}\r\n\r\n".encode()
                    + (b"" if method == "HEAD" else body)
                )
                await writer.drain()

    async def _answer(self, method: str, path: str) -> tuple[HTTPStatus, str]:
        match method, path:
            case "GET" | "HEAD", "/live":
                return HTTPStatus.OK, "live\n"
            case "GET" | "HEAD", "/ready":
                obstacles = await self._obstacles()
                return (
                    (HTTPStatus.SERVICE_UNAVAILABLE, obstacles) if obstacles else (HTTPStatus.OK, "ready\n")
                )
            case "GET" | "HEAD", "/metrics":
                return HTTPStatus.OK, await self._metrics()
        return HTTPStatus.NOT_FOUND, "GET /metrics, /live or /ready\n"

    async def _obstacles(self) -> str:
        own, answers = await asyncio.gather(READINESS.obstacle(), self._ask_siblings("/ready"))
        lines = [f"{self._service}: {own}\n"] if own else []
        lines += [text or f"{name}: down\n" for name, text in answers.items() if text != "ready\n"]
        return "".join(lines)

    async def _metrics(self) -> str:
        for refresh in BEFORE_SCRAPE:
            # The other metrics must still be served while the store is down.
            with contextlib.suppress(Unavailable, OSError):
                async with asyncio.timeout(_REFRESH_SECONDS):
                    await refresh()
        pages = await self._ask_siblings("/metrics")
        return merge_pages([metrics_page(self._service), *pages.values()])

    async def _ask_siblings(self, path: str) -> dict[str, str]:
        bodies = await asyncio.gather(*(_http_get(address, path) for address in self._siblings.values()))
        return dict(zip(self._siblings, bodies, strict=True))


async def _http_get(address: str, path: str) -> str:
    """GETs a path from another process's telemetry server. The body is empty if nothing answers."""
    with contextlib.suppress(OSError):
        async with asyncio.timeout(_SIBLING_SECONDS):
            reader, writer = await asyncio.open_connection(*_host_and_port(address))
            with contextlib.closing(writer):
                writer.write(f"GET {path} HTTP/1.0\r\n\r\n".encode())
                return (await reader.read()).partition(b"\r\n\r\n")[2].decode()
    return ""
