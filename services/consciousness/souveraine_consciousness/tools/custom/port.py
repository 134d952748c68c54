"""The one port in a tool's sandbox: the agent's own API, and an HTTP proxy to the hosts that its rules allow.

The sandbox keeps its own network. It makes a listening socket there and hands that to the worker, so nothing
else can connect to it, no credential is needed, and it is gone when the call ends.
"""

import asyncio
import contextlib
import itertools
import socket
from collections.abc import AsyncIterator
from dataclasses import replace
from ipaddress import ip_address

import h11

from souveraine.domain.text import clean
from souveraine.errors import Forbidden, Invalid, OverLimit, SouveraineError
from souveraine.runtime.addresses import Destination, check_url, host_and_port
from souveraine.runtime.service import TaskSet
from souveraine_consciousness.common.python.inside.provided_names import API_PORT
from souveraine_consciousness.common.web.proxy import Peer, connect, forward, tunnel
from souveraine_consciousness.tools.custom import agent_api
from souveraine_consciousness.tools.definition import ToolContext

MAX_CONNECTIONS = 1000
MAX_AT_ONCE = 64
MAX_BODY_BYTES = 1 << 20

_MOST_REFUSALS = 5
_OWN_ADDRESSES = {(host, API_PORT) for host in ("127.0.0.1", "localhost", "::1")}


class Port:
    def __init__(self, context: ToolContext, channel: int) -> None:
        self._context = context
        self.channel = channel
        """For the sandbox to inherit, and to send its listening socket through."""
        self.refusals: list[str] = []
        """Why connections failed, which HTTP libraries seldom say of a proxy."""

    async def serve(self, channel: socket.socket) -> None:
        loop, slots = asyncio.get_running_loop(), asyncio.Semaphore(MAX_AT_ONCE)
        with await _receive_socket(channel) as listener:
            async with TaskSet() as tasks:
                for number in itertools.count():
                    await slots.acquire()
                    connection, _ = await loop.sock_accept(listener)
                    task = tasks.start(self._answer(connection, number))
                    task.add_done_callback(lambda _: slots.release())

    async def _answer(self, connection: socket.socket, number: int) -> None:
        """Answers one request, and closes the connection."""
        with (
            contextlib.suppress(OSError, h11.ProtocolError),
            contextlib.closing(Peer(h11.SERVER, *await asyncio.open_connection(sock=connection))) as tool,
        ):
            if isinstance(request := await tool.receive(), h11.Request):
                try:
                    await self._route(tool, request, number)
                except SouveraineError as error:
                    await tool.answer(agent_api.status_of(error), {"detail": clean(str(error))})

    async def _route(self, tool: Peer, request: h11.Request, number: int) -> None:
        if number >= MAX_CONNECTIONS:
            raise OverLimit(f"one call of a tool makes at most {MAX_CONNECTIONS} connections")
        method, target = request.method.decode(), request.target.decode(errors="replace")
        url = f"https://{target}" if method == "CONNECT" else target
        if url.startswith("/") or (method != "CONNECT" and host_and_port(url) in _OWN_ADDRESSES):
            context = replace(self._context, operation_id=f"{self._context.operation_id}/{number}")
            body = await tool.body(MAX_BODY_BYTES)
            return await tool.answer(200, await agent_api.answer(context, method, url, body))
        try:
            if method != "CONNECT" and not url.startswith("http://"):
                raise Invalid("an https:// URL goes through the proxy with CONNECT")
            host = await connect(await self._permitted(url))
        except SouveraineError as error:
            if len(self.refusals) < _MOST_REFUSALS and str(error) not in self.refusals:
                self.refusals.append(str(error))
            raise
        with contextlib.closing(host):
            return await (tunnel(tool, host) if method == "CONNECT" else forward(tool, request, host))

    async def _permitted(self, url: str) -> Destination:
        guard, settings = self._context.guard, self._context.backend.settings
        scope = f"net:{host_and_port(url)[0]}"
        # Before the lookup, which itself tells the host's name servers something.
        await guard.authorize([scope])
        async with guard.auditing_refusal(scope):
            to = await check_url(url, settings.network.allowed_hosts)
            if to.port == settings.server.port and any(map(_is_this_machine, to.addresses)):
                # Without keys it takes every local request for its owner's, whatever the operator allowed.
                raise Forbidden("a tool reaches this server only through `client` or LETTA_BASE_URL")
        return to


@contextlib.asynccontextmanager
async def open_port(context: ToolContext) -> AsyncIterator[Port]:
    ours, theirs = socket.socketpair()
    with ours, theirs:
        async with TaskSet() as tasks:
            port = Port(context, theirs.fileno())
            tasks.start(port.serve(ours))
            yield port


async def _receive_socket(channel: socket.socket) -> socket.socket:
    loop, readable = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(channel.fileno(), readable.set)
    try:
        await readable.wait()
    finally:
        loop.remove_reader(channel.fileno())
    _, (descriptor,), *_ = socket.recv_fds(channel, 1, 1)
    listener = socket.socket(fileno=descriptor)
    listener.set_inheritable(False)
    listener.setblocking(False)
    return listener


def _is_this_machine(address: str) -> bool:
    ip = getattr(ip_address(address), "ipv4_mapped", None) or ip_address(address)
    return ip.is_loopback or ip.is_unspecified
