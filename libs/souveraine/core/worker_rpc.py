"""Requests that a turn worker answers while the caller waits, for work that only it may do.

A new one needs a request and a reply in a proto file, a call of `send`, and a handler in the mapping that the
turn role gives to `serve`.
"""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

import nats.errors
from google.protobuf.message import Message as Payload
from nats.aio.msg import Msg

from souveraine import errors
from souveraine.core.backend import Backend
from souveraine.domain.text import clean
from souveraine.runtime.bus import Bus
from souveraine.runtime.service import TaskSet
from souveraine.settings import Settings
from souveraine.v1.errands_pb2 import ErrandReply

log = logging.getLogger(__name__)
R = TypeVar("R", bound=Payload)
Handler = Callable[[Backend, Any], Awaitable[Payload]]

MAX_BYTES = 1_000_000
"""The largest request or reply, which is what NATS carries by default."""
MAX_AT_ONCE = 16
"""The most requests that one worker handles at a time."""

_SPARE_SECONDS = 15


async def send(
    bus: Bus, settings: Settings, request: Payload, reply_type: type[R], *, prefer: Sequence[str] = ()
) -> R:
    """Sends a request and waits for its reply. Raises whatever `SouveraineError` the handler raised.

    The first of the workers in `prefer` that is running gets it, or else any.
    """
    if request.ByteSize() > MAX_BYTES:
        raise errors.TooLarge(f"the request is larger than {MAX_BYTES} bytes")
    try:
        message = await _request(bus, request, _seconds(settings) + _SPARE_SECONDS, prefer)
    except nats.errors.NoRespondersError:
        raise errors.Unavailable("no turn worker is running") from None
    except nats.errors.Error:
        # Not a 503, which clients would repeat.
        raise errors.Conflict("the turn worker did not answer, and may or may not have done this") from None
    reply = ErrandReply.FromString(message.data)
    if reply.error_kind:
        raise getattr(errors, reply.error_kind, errors.SouveraineError)(reply.error)
    return reply_type.FromString(reply.payload)


async def _request(bus: Bus, request: Payload, seconds: float, prefer: Sequence[str]) -> Msg:
    subject, data = _subject(type(request)), request.SerializeToString()
    for worker_id in prefer:
        with contextlib.suppress(nats.errors.NoRespondersError):
            return await bus.request(f"{subject}.{worker_id}", data, seconds)
    return await bus.request(subject, data, seconds)


async def serve(backend: Backend, handlers: Mapping[type[Payload], Handler]) -> None:
    """Answers requests until it is cancelled."""
    slots = asyncio.Semaphore(MAX_AT_ONCE)

    async def outcome(request: Payload) -> bytes:
        if slots.locked():
            raise errors.OverLimit(f"the turn worker is busy with {MAX_AT_ONCE} such requests; try again")
        try:
            async with slots, asyncio.timeout(_seconds(backend.settings)):
                payload = (await handlers[type(request)](backend, request)).SerializeToString()
        except TimeoutError:
            raise errors.Conflict(f"this was stopped after {_seconds(backend.settings):g} s") from None
        if len(payload) > MAX_BYTES:
            raise errors.TooLarge(f"the answer is larger than {MAX_BYTES} bytes")
        return payload

    async def answer(kind: type[Payload], message: Msg) -> None:
        reply = ErrandReply(error_kind="Conflict", error="the turn worker stopped in the middle of this")
        try:
            reply = ErrandReply(payload=await outcome(kind.FromString(message.data)))
        except errors.SouveraineError as error:
            known = next(base for base in type(error).__mro__ if base.__module__ == errors.__name__)
            reply = ErrandReply(error_kind=known.__name__, error=clean(str(error))[:10_000])
        except Exception as error:
            log.exception("a request to a worker failed", extra={"request": kind.__name__})
            reply.error = f"the turn worker failed with {type(error).__name__}; its log has the details"
        finally:
            await message.respond(reply.SerializeToString())

    async def accept(kind: type[Payload], message: Msg) -> None:
        tasks.start(answer(kind, message))

    async with TaskSet() as tasks:
        for kind in handlers:
            for subject in (_subject(kind), f"{_subject(kind)}.{backend.bus.process_id}"):
                await backend.bus.on_request(subject, partial(accept, kind))
        await asyncio.Future()


def _subject(kind: type[Payload]) -> str:
    return f"souveraine.errand.{kind.__name__}"


def _seconds(settings: Settings) -> float:
    """A handler's time limit. It is longer than a tool's own, whose error says more."""
    return settings.tools.timeout_seconds + _SPARE_SECONDS
