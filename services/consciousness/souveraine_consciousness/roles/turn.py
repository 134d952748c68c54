"""The `turn` process, which runs turns, schedules and maintenance, reads documents and answers RPCs."""

from functools import partial

from souveraine.core.backend import connect
from souveraine.core.worker_rpc import serve as serve_requests
from souveraine.runtime.service import TaskSet, run_periodically
from souveraine.runtime.telemetry.readiness import READINESS
from souveraine.settings import Settings
from souveraine.store.agent.tools import publish_builtin_tools
from souveraine.v1.errands_pb2 import UseMemory
from souveraine_consciousness.common.mcp_client.pool import SESSIONS
from souveraine_consciousness.documents.worker import DocumentWorker
from souveraine_consciousness.maintenance.intervals import MAINTENANCE
from souveraine_consciousness.memory_server.handler import use_memory
from souveraine_consciousness.pass_runner.worker import workers_of
from souveraine_consciousness.schedules.scheduler import Scheduler
from souveraine_consciousness.tools.registry import ATTACHABLE_TOOLS
from souveraine_consciousness.tools.worker_rpc import HANDLERS
from souveraine_consciousness.turn.worker import SWEEP_SECONDS, TurnWorker


async def serve(settings: Settings) -> None:
    async with connect(settings) as backend, TaskSet() as tasks:
        records = [tool.record() for tool in ATTACHABLE_TOOLS.values()]
        await backend.store.write(publish_builtin_tools, records)
        for function, seconds in MAINTENANCE.items():
            tasks.start(run_periodically(seconds, partial(function, backend)))
        for shard in range(len(settings.cluster.memfs_addresses)):
            tasks.start(run_periodically(SWEEP_SECONDS, Scheduler(backend, shard).sweep))
        for worker in workers_of(backend, "turn"):
            tasks.start(worker.run())
        tasks.start(SESSIONS.run(backend))
        tasks.start(DocumentWorker(backend).run())
        tasks.start(serve_requests(backend, HANDLERS | {UseMemory: use_memory}))
        READINESS.started(backend.require_store, backend.require_peers)
        await TurnWorker(backend).run()
