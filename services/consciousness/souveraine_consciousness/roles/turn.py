from functools import partial

from souveraine.core import worker_rpc
from souveraine.core.backend import connect
from souveraine.core.git_flags import deliver_overdue_git_choices
from souveraine.runtime.service import Tasks, repeat
from souveraine.runtime.telemetry.readiness import READINESS
from souveraine.settings import Settings
from souveraine.store.agent.tools import publish_builtin_tools
from souveraine_consciousness.passes.worker import workers_of
from souveraine_consciousness.schedules.scheduler import Scheduler
from souveraine_consciousness.tools import BUILTIN_TOOLS
from souveraine_consciousness.turn.chores import (
    ROLL_UP_SECONDS,
    expire_approvals,
    finish_transitions,
    roll_up_usage,
)
from souveraine_consciousness.turn.clock import follow_clock
from souveraine_consciousness.turn.errands import ERRANDS
from souveraine_consciousness.turn.watch import WATCH_SECONDS, call_webhook, watch_switches
from souveraine_consciousness.turn.worker import SWEEP_SECONDS, TurnWorker


async def serve(settings: Settings) -> None:
    async with connect(settings) as backend, Tasks() as chores:
        await backend.store.write(publish_builtin_tools, [tool.record() for tool in BUILTIN_TOOLS])
        for chore in (expire_approvals, call_webhook):
            chores.start(repeat(SWEEP_SECONDS, partial(chore, backend)))
        for chore in (watch_switches, finish_transitions, deliver_overdue_git_choices, follow_clock):
            chores.start(repeat(WATCH_SECONDS, partial(chore, backend)))
        chores.start(repeat(ROLL_UP_SECONDS, partial(roll_up_usage, backend)))
        for shard in range(len(settings.cluster.memfs_addresses)):
            chores.start(repeat(SWEEP_SECONDS, Scheduler(backend, shard).sweep))
        for worker in workers_of(backend, "turn"):
            chores.start(worker.run())
        chores.start(worker_rpc.serve(backend, ERRANDS))
        READINESS.started(backend.require_store, backend.require_peers)
        await TurnWorker(backend).run()
