"""Runs one pass for every agent that has tasks for it, each agent apart from the others."""

import asyncio
import contextlib
import importlib
import logging
import time
from functools import partial

from souveraine.core.backend import Backend, connect
from souveraine.core.queue_metrics import report_queue
from souveraine.domain.passes import PASSES, Pass, Process
from souveraine.domain.text import clean
from souveraine.errors import NotFound, SouveraineError
from souveraine.runtime.logs import set_log_fields
from souveraine.runtime.service import TaskSet, run_periodically
from souveraine.runtime.telemetry import metrics, tracing
from souveraine.runtime.telemetry.readiness import READINESS
from souveraine.settings import Settings
from souveraine.store.agent import forgettings, tasks
from souveraine.store.db.leases import LeaseLost
from souveraine.v1.events_pb2 import TasksQueued
from souveraine_consciousness.common.job import Job
from souveraine_consciousness.pass_runner.failures import handle_failure, resume_changed

log = logging.getLogger(__name__)

_SWEEP_SECONDS = 1.0
_LIVE_TURN_POLL_SECONDS = 0.25
_MAX_AGENTS = 256
_CHANGE_SECONDS = 3.0


def workers_of(backend: Backend, process: Process) -> list["PassWorker"]:
    return [PassWorker(backend, one) for one in PASSES if one.process == process]


async def serve_passes(settings: Settings, process: Process) -> None:
    """The whole of a background process: runs the passes that are declared for it."""
    async with connect(settings) as backend, asyncio.TaskGroup() as running:
        for worker in workers_of(backend, process):
            running.create_task(worker.run())
        READINESS.started(backend.require_store, backend.require_peers)
        await asyncio.Future()


class PassWorker:
    def __init__(self, backend: Backend, declaration: Pass) -> None:
        self._backend = backend
        self._settings = backend.settings.consciousness
        self._pass = declaration
        self._handler = importlib.import_module(
            f"souveraine_consciousness.passes.{declaration.folder}.handler"
        )
        self._tasks = TaskSet()
        self._woken: dict[str, TasksQueued | None] = {}
        """The agents being served, and what has last woken each since its job began."""

    async def run(self) -> None:
        report_queue(self._backend.store, self._pass.name, partial(tasks.backlog, name=self._pass.name))
        async with self._tasks:
            await self._backend.bus.on_tasks_queued(self._pass.name, self._queued)
            await self._backend.bus.answer_pings(self._pass.name)
            if self._pass.title:
                self._tasks.start(
                    run_periodically(_CHANGE_SECONDS, partial(resume_changed, self._backend, self._pass))
                )
            await run_periodically(_SWEEP_SECONDS, self._sweep)

    async def _queued(self, event: TasksQueued) -> None:
        self._wake(event)

    async def _sweep(self) -> None:
        for agent_id in await self._backend.store.read_small(tasks.agents_due, self._pass.name):
            self._wake(self._woken.get(agent_id) or TasksQueued(agent_id=agent_id))

    def _wake(self, event: TasksQueued) -> None:
        if event.agent_id not in self._woken:
            if len(self._woken) >= _MAX_AGENTS:
                return
            self._tasks.start(self._serve(event.agent_id))
        self._woken[event.agent_id] = event

    async def _serve(self, agent_id: str) -> None:
        try:
            with contextlib.suppress(LeaseLost, NotFound):
                behind = False
                while behind or self._woken[agent_id]:
                    await asyncio.sleep(0 if behind else self._pass.gather_seconds)
                    await self._let_turns_end(agent_id)
                    cause, self._woken[agent_id] = self._woken[agent_id] or TasksQueued(), None
                    set_log_fields(agent_id=agent_id, pass_name=self._pass.name, run_id=cause.run_id)
                    behind = await self._next_job(agent_id, cause.traceparent)
        finally:
            del self._woken[agent_id]

    async def _let_turns_end(self, agent_id: str) -> None:
        name, patience = self._pass.name, self._pass.patience_seconds
        while patience:
            if not await self._backend.store.read_small(tasks.can_wait_for_turn, name, agent_id, patience):
                return
            await asyncio.sleep(_LIVE_TURN_POLL_SECONDS)

    async def _next_job(self, agent_id: str, traceparent: str) -> bool:
        """Claims and runs one job. Returns whether a backlog remains."""
        store, seconds = self._backend.store, self._settings.lease_seconds
        claimed = await store.write(tasks.claim, self._pass.name, agent_id, seconds, self._pass.batch)
        if claimed is None:
            return False
        job = Job(self._backend, self._pass, *claimed)
        offered, began, outcome = len(job.tasks), time.time(), "ok"
        metrics.WAIT_SECONDS.labels(self._pass.name).observe(began - job.tasks[0].created_at)
        try:
            with tracing.span(self._pass.name, traceparent, agent_id=agent_id):
                await self._handle(job)
        except LeaseLost:
            raise
        except asyncio.CancelledError:
            with contextlib.suppress(LeaseLost, SouveraineError):
                await store.write(tasks.extend_lease, job.lease, 0)
            raise
        except Exception as error:
            outcome, reason = "failed", clean(str(error) or type(error).__name__)
            log.warning(
                "pass failed", extra={"reason": reason}, exc_info=not isinstance(error, SouveraineError)
            )
            await handle_failure(job, reason)
        self._backend.bus.note_change(agent_id)
        metrics.PASS_SECONDS.labels(self._pass.name, outcome).observe(time.time() - began)
        return bool(job.more_waiting) and (offered == self._pass.batch or len(job.tasks) < offered)

    async def _handle(self, job: Job) -> None:
        """Renews the lease for as long as the pass works, and stops the pass when it is lost."""
        if not (self._pass.runs_when_off or self._pass.enabled(job.flags)):
            await job.complete()
            return
        seconds, limit = self._settings.lease_seconds, self._settings.pass_timeout_seconds
        deadline = asyncio.get_running_loop().time() + limit
        working = asyncio.ensure_future(self._handler.handle(job))
        try:
            while not (await asyncio.wait([working], timeout=min(seconds / 5, limit)))[0]:
                if asyncio.get_running_loop().time() >= deadline:
                    raise SouveraineError(f"timed out after {limit:g} s")
                if job.more_waiting is None:
                    await self._yield_to_forgetting(job, working)
                    await self._backend.store.write(tasks.extend_lease, job.lease, seconds)
            working.result()
        finally:
            working.cancel()
        if job.more_waiting is None:
            await job.complete()

    async def _yield_to_forgetting(self, job: Job, working: asyncio.Future[None]) -> None:
        """Stops the job and lets go, if a forgetting waits. Its tasks are taken up again afterwards."""
        store = self._backend.store
        if await store.read_small(forgettings.interrupts, job.agent.id, self._pass.name):
            working.cancel()
            await asyncio.gather(working, return_exceptions=True)
            await store.write(tasks.extend_lease, job.lease, 0)
            raise LeaseLost
