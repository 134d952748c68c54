"""The two things that an HTTP proxy does once it has chosen a destination: forward a request, or tunnel."""

import asyncio
import contextlib
import json
from http import HTTPStatus
from typing import Any
from urllib.parse import urlsplit

import h11

from souveraine.errors import TooLarge, Unavailable
from souveraine.runtime.addresses import Destination

CONNECT_SECONDS = 10

_CHUNK_BYTES = 1 << 16
_FOR_ONE_HOP = (b"connection", b"keep-alive", b"proxy-connection", b"proxy-authorization", b"upgrade")
_CLOSE = (b"Connection", b"close")


class Peer:
    """One HTTP/1.1 connection, for one request. `role` is ours."""

    def __init__(self, role: Any, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.http, self.reader, self.writer = h11.Connection(role, _CHUNK_BYTES), reader, writer

    async def receive(self) -> object:
        while (event := self.http.next_event()) is h11.NEED_DATA:
            self.http.receive_data(await self.reader.read(_CHUNK_BYTES))
        return event

    async def send(self, *events: Any) -> None:
        for event in events:
            self.write(self.http.send(event) or b"")
        await self.writer.drain()

    def write(self, data: bytes) -> None:
        if self.writer.is_closing():
            raise ConnectionResetError
        self.writer.write(data)

    async def body(self, most_bytes: int) -> bytes:
        body = bytearray()
        while isinstance(event := await self.receive(), h11.Data):
            body += event.data
            if len(body) > most_bytes:
                raise TooLarge(f"a request's body has at most {most_bytes >> 20} MiB")
        return bytes(body)

    async def answer(self, status: int, content: object) -> None:
        """Reads the rest of the request first, or its sender would get a reset in place of the answer."""
        while self.http.their_state is h11.SEND_BODY and not self.http.they_are_waiting_for_100_continue:
            await self.receive()
        body = json.dumps(content).encode()
        headers = [_CLOSE, (b"Content-Type", b"application/json"), (b"Content-Length", b"%d" % len(body))]
        headers.append((b"X-Should-Retry", b"false"))
        head = h11.Response(status_code=status, reason=HTTPStatus(status).phrase, headers=headers)
        await self.send(head, h11.Data(body), h11.EndOfMessage())

    def close(self) -> None:
        self.writer.close()


async def connect(to: Destination) -> Peer:
    for address in to.addresses:
        with contextlib.suppress(OSError):
            async with asyncio.timeout(CONNECT_SECONDS):
                return Peer(h11.CLIENT, *await asyncio.open_connection(address, to.port))
    raise Unavailable(f"cannot connect to {to.host} on port {to.port}")


async def forward(client: Peer, request: h11.Request, host: Peer) -> None:
    """Passes on a request for an `http://` URL, and its response."""
    url = urlsplit(request.target)
    target = (url.path or b"/") + (b"?" + url.query if url.query else b"")
    # The host that was checked, whichever the request claims.
    headers = [(b"Host", url.netloc.rpartition(b"@")[2]), *_passed_on(request, b"host", b"expect")]
    await host.send(h11.Request(method=request.method, target=target, headers=headers))
    if client.http.they_are_waiting_for_100_continue:
        await client.send(h11.InformationalResponse(status_code=100, headers=[]))
    await _copy_body(client, host)
    while isinstance(head := await host.receive(), h11.InformationalResponse):
        pass
    if isinstance(head, h11.Response):
        await client.send(
            h11.Response(status_code=head.status_code, reason=head.reason, headers=_passed_on(head))
        )
        await _copy_body(host, client)


async def tunnel(client: Peer, host: Peer) -> None:
    """Answers a CONNECT, and passes bytes both ways until the host has no more."""
    await client.body(0)
    await client.send(h11.Response(status_code=200, reason=b"OK", headers=[]))
    host.write(client.http.trailing_data[0])
    sending = asyncio.create_task(_copy_bytes(client, host))
    try:
        await _copy_bytes(host, client)
    finally:
        sending.cancel()


def _passed_on(head: h11.Request | h11.Response, *dropped: bytes) -> list[tuple[bytes, bytes]]:
    kept = (one for one in head.headers.raw_items() if one[0].lower() not in (*_FOR_ONE_HOP, *dropped))
    return [*kept, _CLOSE]


async def _copy_body(source: Peer, target: Peer) -> None:
    while isinstance(event := await source.receive(), h11.Data):
        await target.send(event)
    await target.send(h11.EndOfMessage())


async def _copy_bytes(source: Peer, target: Peer) -> None:
    with contextlib.suppress(OSError):
        while chunk := await source.reader.read(_CHUNK_BYTES):
            target.write(chunk)
            await target.writer.drain()
    if not target.writer.is_closing():
        with contextlib.suppress(OSError):
            target.writer.write_eof()
