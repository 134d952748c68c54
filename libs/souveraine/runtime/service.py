"""Runs a service's process: start-up, signals, and its background tasks."""

import asyncio
import contextlib
import logging
import signal
import time
from collections.abc import Awaitable, Callable, Coroutine, Iterator, Mapping
from functools import cache, partial
from typing import Any

import uvloop

from souveraine.runtime.logs import configure_logs
from souveraine.runtime.telemetry import tracing
from souveraine.runtime.telemetry.http_server import TelemetryServer
from souveraine.runtime.telemetry.readiness import READINESS
from souveraine.settings import Settings

log = logging.getLogger(__name__)

Serve = Callable[[Settings], Coroutine[Any, Any, None]]
"""A service's main function. It runs until it is cancelled, then shuts down."""


def run_service(
    name: str, serve: Serve, settings: Settings, siblings: Mapping[str, str] | None = None
) -> None:
    """Runs a service until a signal. Its telemetry includes that of the `siblings`, given by address."""

    async def until_signalled() -> None:
        async with contextlib.AsyncExitStack() as telemetry:
            if settings.telemetry.listen:
                await telemetry.enter_async_context(
                    TelemetryServer(name, siblings or {}).listening(settings.telemetry.listen)
                )
            if endpoint := settings.telemetry.otlp_endpoint:
                telemetry.enter_context(tracing.exporting(name, str(endpoint)))
            task = asyncio.create_task(serve(settings))

            def drain() -> None:
                READINESS.draining = True
                task.cancel()

            for number in (signal.SIGTERM, signal.SIGINT):
                asyncio.get_running_loop().add_signal_handler(number, drain)
            with contextlib.suppress(asyncio.CancelledError):
                await task

    configure_logs(name, settings.server.log_level)
    uvloop.run(until_signalled())


@contextlib.contextmanager
def cancellable() -> Iterator[None]:
    """Raises again a cancellation that the block swallowed, as nats-py and Python 3.11's `wait_for` can."""
    task = asyncio.current_task()
    assert task
    before = task.cancelling()
    try:
        yield
    finally:
        if task.cancelling() > before:
            raise asyncio.CancelledError


async def run_periodically(seconds: float, work: Callable[[], Awaitable[object]]) -> None:
    """Calls a function now and at every tick. A failure is logged, and the next call still comes.

    All chores count from the same moment, so that they share a wake-up, which costs more than most do.
    """
    while True:
        try:
            with cancellable():
                await work()
        except Exception:
            function = work.func if isinstance(work, partial) else work
            log.exception("chore failed", extra={"chore": function.__qualname__})
        await asyncio.sleep(seconds and _until_tick(seconds))


def _until_tick(seconds: float) -> float:
    """Passes over a tick that is very near, since a timer may end a little early."""
    wait = (_first_tick() - time.monotonic()) % seconds
    return wait + seconds if wait < seconds / 10 else wait


@cache
def _first_tick() -> float:
    return time.monotonic()


class TaskSet:
    """A set of independent tasks. A crash is logged and spares the others, and none outlives the block."""

    def __init__(self) -> None:
        self._running: set[asyncio.Task[Any]] = set()

    def start(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        task = asyncio.create_task(work)
        self._running.add(task)
        task.add_done_callback(self._finished)
        return task

    def _finished(self, task: asyncio.Task[Any]) -> None:
        self._running.discard(task)
        if not task.cancelled() and (error := task.exception()):
            log.error("task failed", exc_info=error)

    async def __aenter__(self) -> "TaskSet":
        return self

    async def __aexit__(self, *_: object) -> None:
        for task in self._running:
            task.cancel()
        await asyncio.gather(*self._running, return_exceptions=True)
