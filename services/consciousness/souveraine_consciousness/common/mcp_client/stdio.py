"""MCP's stdio transport, in a sandbox. The SDK's own has no sandbox and no limit on output."""

import asyncio
import contextlib
import json
from collections.abc import AsyncIterator
from dataclasses import replace

import anyio
import mcp_types as types
from anyio.abc import ObjectReceiveStream, ObjectSendStream
from mcp.client._transport import TransportStreams
from mcp.shared.message import SessionMessage

from souveraine.runtime.service import TaskSet
from souveraine.settings import Settings
from souveraine.store.agent.mcp_config import StdioConfig
from souveraine_consciousness.common import sandbox
from souveraine_consciousness.common.mcp_client.limits import MAX_BYTES, TOO_LARGE, FloodMeter

_STDERR_BYTES = 2000
_EXIT_SECONDS = 1

_Incoming = ObjectSendStream[SessionMessage | Exception]


class Program:
    holds_state = True

    def __init__(self, settings: Settings, config: StdioConfig, box: sandbox.Sandbox) -> None:
        self._settings = settings
        self._command = [config.command, *config.args]
        self._box = replace(box, environment=config.env, network=config.network)
        self._stderr = bytearray()
        self._meter = FloodMeter()
        self._unanswered: set[types.RequestId | None] = set()
        self.secrets = set(config.secrets())
        self.cannot_write = False
        """A program that starts in a full workspace can write no file for as long as it runs."""
        self.ended = ""
        """Why the program stopped, once it has."""

    @contextlib.asynccontextmanager
    async def transport(self) -> AsyncIterator[TransportStreams]:
        self.ended = ""
        incoming, received = anyio.create_memory_object_stream[SessionMessage | Exception]()
        outgoing, to_send = anyio.create_memory_object_stream[SessionMessage]()
        with incoming, received, outgoing, to_send:
            async with sandbox.spawn(self._settings, self._box, self._command) as running, TaskSet() as tasks:
                self.cannot_write = bool(running.disk and running.disk.is_full)
                tasks.start(self._read(running, incoming, tasks.start(self._keep_stderr(running))))
                tasks.start(self._write(running, to_send))
                yield received, outgoing
                # Closing its input tells a server to save its files and exit.
                running.stdin.close()
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(running.wait(), _EXIT_SECONDS)

    async def _read(
        self, running: sandbox.SandboxProcess, incoming: _Incoming, stderr_ended: asyncio.Task[None]
    ) -> None:
        line, skipping = bytearray(), False
        async with incoming:
            while chunk := await running.stdout.read(1 << 16):
                if flood := self._meter.count(len(chunk), chunk.count(b"\n")):
                    running.stop(flood)
                    continue
                *ends, rest = chunk.split(b"\n")
                for end in ends:
                    if not skipping:
                        await self._forward(line + end, incoming)
                    line, skipping = bytearray(), False
                if not skipping:
                    line += rest
                if len(line) > MAX_BYTES:
                    line, skipping = bytearray(), True
                    # The id may come last, so it is not known whose answer this is.
                    for request_id in list(self._unanswered):
                        await self._deliver(_failure(request_id, TOO_LARGE), incoming)
            await stderr_ended
            ending = running.stopped_for or f"it ended with status {await running.wait()}"
            self.ended = f"{ending}\n{self._stderr.decode(errors='replace')}".strip()

    async def _forward(self, line: bytearray, incoming: _Incoming) -> None:
        try:
            message = types.jsonrpc_message_adapter.validate_json(line, by_name=False)
        except ValueError:
            # Many servers print a greeting or a log among their messages.
            if (request_id := _answered_id(line)) not in self._unanswered:
                return
            message = _failure(request_id, "its answer is not a valid JSON-RPC message")
        await self._deliver(message, incoming)

    async def _deliver(self, message: types.JSONRPCMessage, incoming: _Incoming) -> None:
        if isinstance(message, types.JSONRPCResponse | types.JSONRPCError):
            self._unanswered.discard(message.id)
        with contextlib.suppress(anyio.BrokenResourceError):
            await incoming.send(SessionMessage(message))

    async def _keep_stderr(self, running: sandbox.SandboxProcess) -> None:
        while chunk := await running.stderr.read(1 << 16):
            self._stderr += chunk
            del self._stderr[:-_STDERR_BYTES]
            if flood := self._meter.count(len(chunk)):
                running.stop(flood)

    async def _write(
        self, running: sandbox.SandboxProcess, to_send: ObjectReceiveStream[SessionMessage]
    ) -> None:
        async for sent in to_send:
            if isinstance(sent.message, types.JSONRPCRequest):
                self._unanswered.add(sent.message.id)
                self._meter.reset()
            # The reader reports a program that has gone.
            with contextlib.suppress(OSError, RuntimeError):
                running.stdin.write(
                    sent.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n"
                )
                await running.stdin.drain()


def _answered_id(line: bytearray) -> int | None:
    """The id of the request that a malformed line is meant to answer."""
    with contextlib.suppress(ValueError, RecursionError):
        match json.loads(line.decode(errors="replace")):
            case {"jsonrpc": _, "id": int(request_id), **others} if "method" not in others:
                return request_id
    return None


def _failure(request_id: types.RequestId | None, problem: str) -> types.JSONRPCError:
    error = types.ErrorData(code=types.PARSE_ERROR, message=problem)
    return types.JSONRPCError(jsonrpc="2.0", id=request_id, error=error)
