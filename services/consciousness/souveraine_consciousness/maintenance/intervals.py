"""Every maintenance function, with the seconds between its runs."""

from collections.abc import Awaitable, Callable

from souveraine.core.backend import Backend
from souveraine.core.forgetting import finish_abandoned
from souveraine.core.forgetting.wipe import wipe_if_due
from souveraine.core.git_flags import deliver_overdue_git_choices
from souveraine_consciousness.documents.worker import drop_unclaimed_files
from souveraine_consciousness.maintenance.agent_calls import advance_agent_calls, prune_agent_calls
from souveraine_consciousness.maintenance.cleanup import (
    expire_approvals,
    finish_transitions,
    prune_outbox,
    roll_up_usage,
    undo_abandoned_histories,
)
from souveraine_consciousness.maintenance.clock import follow_clock
from souveraine_consciousness.maintenance.facts import queue_first_tidy_ups
from souveraine_consciousness.maintenance.imports import drop_failed_imports
from souveraine_consciousness.maintenance.kill_switches import watch_kill_switches
from souveraine_consciousness.maintenance.webhook import call_webhook

MAINTENANCE: dict[Callable[[Backend], Awaitable[None]], float] = {
    expire_approvals: 1,
    advance_agent_calls: 1,
    call_webhook: 1,
    watch_kill_switches: 5,
    finish_transitions: 5,
    finish_abandoned: 5,
    undo_abandoned_histories: 5,
    wipe_if_due: 5,
    deliver_overdue_git_choices: 5,
    follow_clock: 5,
    drop_unclaimed_files: 5,
    drop_failed_imports: 5,
    prune_outbox: 60,
    prune_agent_calls: 600,
    queue_first_tidy_ups: 600,
    roll_up_usage: 3600,
}
