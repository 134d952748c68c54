"""MCP's stdio transport, in a sandbox. The SDK's own has no sandbox and no limit on output."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from dataclasses import replace

import anyio
from anyio.abc import ObjectReceiveStream, ObjectSendStream
from mcp.client._transport import TransportStreams
from mcp.shared.message import SessionMessage
from mcp_types import jsonrpc_message_adapter

from souveraine.runtime.service import TaskSet
from souveraine.settings import Settings
from souveraine.store.agent.mcp_config import StdioConfig
from souveraine_consciousness.common import sandbox
from souveraine_consciousness.common.mcp_client import FLOODED, MAX_BYTES

_MAX_LINES = 10_000
_STDERR_BYTES = 2000
_EXIT_SECONDS = 1


class Program:
    def __init__(self, settings: Settings, config: StdioConfig, box: sandbox.Sandbox) -> None:
        self._settings = settings
        self._command = [config.command, *config.args]
        self._box = replace(box, environment=config.env, network=config.network)
        self._stderr = bytearray()
        self.problem = ""
        """What is known of why the program stopped answering."""

    @contextlib.asynccontextmanager
    async def transport(self) -> AsyncIterator[TransportStreams]:
        incoming, received = anyio.create_memory_object_stream[SessionMessage | Exception]()
        outgoing, to_send = anyio.create_memory_object_stream[SessionMessage]()
        with incoming, received, outgoing, to_send:
            async with sandbox.spawn(self._settings, self._box, self._command) as running, TaskSet() as tasks:
                tasks.start(self._read(running, incoming, tasks.start(self._keep_stderr(running))))
                tasks.start(_write(running, to_send))
                yield received, outgoing
                # Closing its input tells a server to save its files and exit.
                running.stdin.close()
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(running.wait(), _EXIT_SECONDS)

    async def _read(
        self,
        running: sandbox.SandboxProcess,
        incoming: ObjectSendStream[SessionMessage | Exception],
        stderr_ended: asyncio.Task[None],
    ) -> None:
        unfinished, size, count = bytearray(), 0, 0
        async with incoming:
            while chunk := await running.stdout.read(1 << 16):
                size, count = size + len(chunk), count + chunk.count(b"\n")
                if size > MAX_BYTES or count > _MAX_LINES:
                    running.stop(FLOODED if size > MAX_BYTES else f"it sent more than {_MAX_LINES} lines")
                    continue
                unfinished += chunk
                if b"\n" in chunk:
                    *lines, unfinished = unfinished.split(b"\n")
                    for line in lines:
                        await _forward(line, incoming)
            await stderr_ended
            ending = running.stopped_for or f"it ended with status {await running.wait()}"
            self.problem = f"{ending}\n{self._stderr.decode(errors='replace')}".strip()

    async def _keep_stderr(self, running: sandbox.SandboxProcess) -> None:
        size = 0
        while chunk := await running.stderr.read(1 << 16):
            self._stderr += chunk
            del self._stderr[:-_STDERR_BYTES]
            if (size := size + len(chunk)) > MAX_BYTES:
                running.stop(FLOODED)


async def _forward(line: bytearray, incoming: ObjectSendStream[SessionMessage | Exception]) -> None:
    # Many servers print a greeting or a log among their messages.
    with contextlib.suppress(ValueError, anyio.BrokenResourceError):
        await incoming.send(SessionMessage(jsonrpc_message_adapter.validate_json(line, by_name=False)))


async def _write(running: sandbox.SandboxProcess, to_send: ObjectReceiveStream[SessionMessage]) -> None:
    async for sent in to_send:
        # The reader reports a program that has gone.
        with contextlib.suppress(OSError, RuntimeError):
            running.stdin.write(
                sent.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n"
            )
            await running.stdin.drain()
