"""Reads a socket's commands in order, and makes sure that each is answered or refused."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

from pydantic import ValidationError

from souveraine.errors import Invalid, NotFound, SouveraineError, describe_problems
from souveraine.runtime.service import TaskSet
from souveraine_gateway.api.app_server import (
    events,
    management_commands,
    memory_commands,
    slash_commands,
    turn_commands,
)
from souveraine_gateway.api.app_server.client import Client, Handler
from souveraine_gateway.http.errors import Throttled, crash_detail
from souveraine_gateway.http.key_limits import require_route
from souveraine_gateway.http.sockets import JsonSocket
from souveraine_gateway.schemas.common import MAX_NAME, Json

log = logging.getLogger(__name__)

HANDLERS: dict[str, Any] = {
    **turn_commands.HANDLERS,
    **management_commands.HANDLERS,
    **memory_commands.HANDLERS,
    **slash_commands.HANDLERS,
}
_ECHOED = ("request_id", "runtime", "agent_id", "item_id", "path", "file_path", "ref")
_ANSWERED_ON_REQUEST = ("input", "change_device_state", "sync", "abort_message")
_PROVIDER_COMMANDS = ("list_connect_providers", "connect_provider", "disconnect_provider")
_ASK_A_MODEL = ("compact", "remember")
_MAX_SLOW_COMMANDS = 4
"""Past that many waiting, the socket is not read."""
_RESTARTING = 1012
_DRAIN_POLL_SECONDS = 0.05


async def serve(socket: JsonSocket) -> None:
    """Returns when the socket has closed. A gateway that stops closes it, once its turns have ended."""
    async with TaskSet() as tasks:
        client = Client(socket, tasks)
        slow: asyncio.Queue[Json] = asyncio.Queue(_MAX_SLOW_COMMANDS)
        tasks.start(_run_slow_commands(client, slow))
        reading = tasks.start(_read_commands(socket, client, slow))
        await asyncio.wait([reading, socket.stopping], return_when=asyncio.FIRST_COMPLETED)
        if reading.done():
            return
        with suppress(TimeoutError):
            async with asyncio.timeout(client.context.settings.cluster.drain_seconds):
                while not reading.done() and any(one.is_working for one in client.runtimes.values()):
                    await asyncio.wait([reading], timeout=_DRAIN_POLL_SECONDS)
        await socket.close(_RESTARTING, "The server is stopping. Connect again.")


async def _read_commands(socket: JsonSocket, client: Client, slow: asyncio.Queue[Json]) -> None:
    while True:
        command: Json | None = None
        async with _refusing(client, {}):
            if (command := await socket.receive()) is None:
                return await slow.join()
        if command is not None:
            async with _refusing(client, command):
                await _count(socket, command)
                if _kind(command) == "execute_command" and command.get("command_id") in _ASK_A_MODEL:
                    await slow.put(command)
                else:
                    await _handle(client, command)
        # Frames that have already arrived are read without a pause, which would hold up other clients.
        await asyncio.sleep(0)


async def _run_slow_commands(client: Client, slow: asyncio.Queue[Json]) -> None:
    """Apart from the others, since a socket that is not read takes no abort, no result and no pong."""
    while True:
        command = await slow.get()
        async with _refusing(client, command):
            await _handle(client, command)
        slow.task_done()


@asynccontextmanager
async def _refusing(client: Client, command: Json) -> AsyncIterator[None]:
    try:
        yield
    except SouveraineError as error:
        await _refuse(client, command, str(error), is_stale=isinstance(error, NotFound))
    except ValidationError as error:
        await _refuse(client, command, describe_problems(error.errors()))
    except Exception as error:
        log.exception("command failed")
        await _refuse(client, command, crash_detail(error))


async def _count(socket: JsonSocket, command: Json) -> None:
    """An answer to a call is slowed and not refused, since no client sends one twice."""
    try:
        socket.count_request()
    except Throttled as error:
        if not _answers_a_call(command):
            raise
        await asyncio.sleep(error.seconds)


async def _handle(client: Client, command: Json) -> None:
    async def reply(fields: Json) -> None:
        if command.get("request_id") is not None or kind not in _ANSWERED_ON_REQUEST:
            await client.send(_answer_to(command) | {"success": True} | fields)

    kind = _kind(command)
    if kind in _PROVIDER_COMMANDS:
        raise Invalid("An operator manages the providers, with `souveraine providers` or in the browser.")
    handler: Handler[Any] | None = HANDLERS.get(kind)
    if handler is None:
        raise Invalid(f"The command {kind} is not supported." if kind else "a command needs a `type`")
    require_route(client.context.caller, handler.route, f"send {kind}")
    await handler.run(client, handler.fields.model_validate(command), reply)


async def _refuse(client: Client, command: Json, reason: str, *, is_stale: bool = False) -> None:
    kind, failure = _kind(command), {"success": False, "error": reason}
    await client.send(_answer_to(command) | failure | ({"accepted": False} if kind == "input" else {}))
    # The SDK sends these without waiting for an answer, and so learns only what its stream says.
    name = command.get("runtime")
    if _answers_a_call(command):
        asked = command["payload"] if kind == "input" else command
        for runtime in [one for one in client.runtimes.values() if one.has_asked(asked.get("request_id"))]:
            await runtime.emit(events.loop_error(reason, is_terminal=not is_stale))
    elif kind in ("input", "change_device_state") and isinstance(name, dict):
        followed = (one for one in client.runtimes.values() if one.name.items() <= name.items())
        if named := next(followed, None):
            await named.refuse(reason, ends_turn=kind == "input")
        else:
            await client.send(events.loop_error(reason, is_terminal=kind == "input") | {"runtime": name})


def _kind(command: Json) -> str:
    return kind[:MAX_NAME] if isinstance(kind := command.get("type"), str) else ""


def _answers_a_call(command: Json) -> bool:
    payload = command.get("payload")
    is_decision = isinstance(payload, dict) and payload.get("kind") == "approval_response"
    return (is_decision and _kind(command) == "input") or _kind(command) == "external_tool_call_response"


def _answer_to(command: Json) -> Json:
    kind = _kind(command)
    answer = "input_accepted" if kind == "input" else f"{kind}_response" if kind else "error"
    return {"type": answer} | {name: command[name] for name in _ECHOED if name in command}
