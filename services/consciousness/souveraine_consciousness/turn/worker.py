"""`TurnWorker`: claims runs, runs a `Turn` for each, and renews and releases their leases."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from souveraine.core.backend import Backend
from souveraine.core.prompt.builder import SystemPromptBuilder
from souveraine.core.queue_metrics import report_queue
from souveraine.errors import NotFound, Unavailable
from souveraine.runtime.logs import set_log_fields
from souveraine.runtime.service import TaskSet, run_periodically
from souveraine.runtime.telemetry import metrics, tracing
from souveraine.store import turns
from souveraine.store.conversation.runs import Run
from souveraine.store.db.leases import LeaseLost
from souveraine.store.turns import ClaimedRun, RunEnding
from souveraine.v1.events_pb2 import RunRequested
from souveraine_consciousness.common.turn_slots import slot_lender
from souveraine_consciousness.turn import handover
from souveraine_consciousness.turn.context_cache import ContextCache
from souveraine_consciousness.turn.loop import Turn

log = logging.getLogger(__name__)

MAX_ATTEMPTS = 8
SWEEP_SECONDS = 1.0


@dataclass
class _Slot:
    task: asyncio.Task[None]
    run: Run | None = None
    """Set once the run is claimed."""
    waits: int = 0
    """How many other turns it waits for. Meanwhile it does not count towards `max_turns`."""


class TurnWorker:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._settings = backend.settings.consciousness
        self._prompt_builder = SystemPromptBuilder(backend)
        self._contexts = ContextCache(backend.store)
        self._slots: dict[str, _Slot] = {}
        self._tasks = TaskSet()
        self._backlog = False
        self._draining = False

    async def run(self) -> None:
        bus = self._backend.bus
        report_queue(self._backend.store, "turn", turns.backlog)
        async with self._tasks:
            self._tasks.start(run_periodically(self._settings.lease_seconds / 5, self._renew_leases))
            await bus.on_stop_run(self._stop)
            await handover.on_handover(bus, self._take_over)
            subscriptions = [await bus.on_run_requested(self._requested), await bus.answer_pings("turn")]
            try:
                await run_periodically(SWEEP_SECONDS, self._sweep)
            finally:
                self._draining = True
                for subscription in subscriptions:
                    await subscription.unsubscribe()
                await self._drain()

    async def _requested(self, event: RunRequested) -> None:
        self._start(event.run_id, event.traceparent)

    def _take_over(self, event: RunRequested) -> bool:
        self._start(event.run_id, event.traceparent)
        return event.run_id in self._slots

    async def _sweep(self) -> None:
        """Finds the runs whose wake-up was lost, whose worker died, or that found every worker full."""
        free = max(0, self._free_slots())
        self._backlog = False
        for run_id in await self._backend.store.read_small(turns.unclaimed_runs, free + 1):
            self._start(run_id)

    def _start(self, run_id: str, traceparent: str = "") -> None:
        if self._free_slots() <= 0:
            self._backlog = True
        elif run_id not in self._slots and not self._draining:
            slot = self._slots[run_id] = _Slot(self._tasks.start(self._serve(run_id, traceparent)))
            slot.task.add_done_callback(lambda _: self._freed(run_id))

    def _freed(self, run_id: str) -> None:
        del self._slots[run_id]
        self._take_backlog()

    def _free_slots(self) -> int:
        return self._settings.max_turns - sum(not slot.waits for slot in self._slots.values())

    @contextlib.contextmanager
    def _lend(self, run_id: str) -> Iterator[None]:
        slot = self._slots[run_id]
        slot.waits += 1
        self._take_backlog()
        try:
            yield
        finally:
            slot.waits -= 1

    def _take_backlog(self) -> None:
        if self._backlog and not self._draining:
            self._tasks.start(self._sweep())

    async def _serve(self, run_id: str, traceparent: str) -> None:
        set_log_fields(run_id=run_id)
        slot_lender.set(partial(self._lend, run_id))
        # A run or an agent that is gone or taken is no longer this worker's concern.
        with tracing.span("turn", traceparent, run_id=run_id), contextlib.suppress(LeaseLost, NotFound):
            event = RunRequested(run_id=run_id, traceparent=traceparent)
            claim = await handover.claim_or_hand_over(self._backend, event, self._settings.lease_seconds)
            if claim:
                self._slots[run_id].run = claim.run
                metrics.WAIT_SECONDS.labels("turn").observe(time.time() - claim.run.created_at)
                await self._attempt(claim)

    async def _attempt(self, claim: ClaimedRun) -> None:
        if claim.run.claims > MAX_ATTEMPTS:
            return await self._give_up(claim.run, f"the turn was interrupted {MAX_ATTEMPTS} times")
        try:
            await Turn(self._backend, self._prompt_builder, self._contexts, claim).run()
        except LeaseLost:
            raise
        except Unavailable as error:
            log.warning("turn interrupted", extra={"reason": str(error)})
            if claim.run.claims == MAX_ATTEMPTS:
                return await self._give_up(claim.run, str(error))
            await self._backend.store.write(turns.extend_leases, [claim.run], 0)
        except Exception as error:
            log.exception("turn failed")
            await self._give_up(claim.run, f"{type(error).__name__}: {error}")
        return None

    async def _give_up(self, run: Run, reason: str) -> None:
        passes = await self._backend.store.write(turns.abort_run, run, RunEnding("error", reason), None)
        metrics.TURN_SECONDS.labels("error").observe(time.time() - run.created_at)
        await self._backend.bus.announce_change(run.agent_id, run.conversation_id, run.id)
        await self._backend.bus.wake(run.agent_id, passes)

    async def _renew_leases(self) -> None:
        held = {slot.task: slot.run for slot in self._slots.values() if slot.run}
        if held:
            seconds = self._settings.lease_seconds
            kept = await self._backend.store.write(turns.extend_leases, list(held.values()), seconds)
            for task, run in held.items():
                if run.id not in kept:
                    # Not at once: a run that has just ended still has its last frames to send.
                    asyncio.get_running_loop().call_later(0.1, task.cancel)

    async def _stop(self, run_id: str) -> bool:
        slot = self._slots.get(run_id)
        return slot is not None and slot.task.cancel()

    async def _drain(self) -> None:
        """Lets turns finish for a while, then hands the rest to the next worker."""
        if self._slots:
            running = [slot.task for slot in self._slots.values()]
            await asyncio.wait(running, timeout=self._backend.settings.cluster.drain_seconds)
        unfinished = [slot.run for slot in self._slots.values() if slot.run and slot.task.cancel()]
        if unfinished:
            await self._backend.store.write(turns.extend_leases, unfinished, 0)
