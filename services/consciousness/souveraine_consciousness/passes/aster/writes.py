"""Carries out Aster's actions on the agent's memory, each as one commit."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from datetime import datetime

from souveraine.core.agent_schedules import change_to_add
from souveraine.core.block_writes import block_room, write_memory
from souveraine.domain.blocks import BLOCK_PATTERNS, ROOT_INDEX
from souveraine.domain.schedules import check_frequency
from souveraine.domain.times import parse_zone
from souveraine.errors import Conflict, Forbidden, Invalid, TooLarge
from souveraine.store.agent.agents import get_agent
from souveraine.v1.bifrost_pb2 import ModelChoice
from souveraine.v1.memfs_pb2 import ACTOR_ASTER, Change, File
from souveraine_consciousness.common.guard import Guard, scopes_of
from souveraine_consciousness.common.job import Job
from souveraine_consciousness.passes.aster import facts
from souveraine_consciousness.passes.aster.answer import Fact, Reminder
from souveraine_consciousness.passes.aster.plan import Action, subject
from souveraine_consciousness.passes.aster.reminders import schedule_for

_TRIES = 4
_LARGEST_SHARE_TOKENS = 2000


@dataclass(frozen=True)
class Edit:
    summary: str
    changes: Sequence[Change]
    """Empty when the memory is already as she wants it."""


async def apply_action(
    job: Job, action: Action, operation_id: str, save: Callable[[], Awaitable[None]]
) -> None:
    """Applies an action, and sets its state and outcome. After a conflicting edit it tries again."""
    for tries_left in reversed(range(_TRIES)):
        try:
            edit = await _edit_for(job, action)
            if edit.changes:
                # Without this, a write made just before a crash would look like something already known.
                action.state, action.outcome = "begun", edit.summary
                await save()
                await _commit(job, edit, operation_id)
            action.state = "done" if action.state == "begun" else "needless"
        except (Conflict, Forbidden, Invalid, TooLarge) as error:
            if isinstance(error, Conflict) and tries_left:
                action.state = "waiting"
                continue
            verb = "save" if isinstance(action.wanted, Fact) else "schedule"
            action.state = "refused" if isinstance(error, Forbidden) else "failed"
            action.outcome = f'Could not {verb} "{subject(action.wanted)}": {error}'
        return


async def _commit(job: Job, edit: Edit, operation_id: str) -> None:
    """Authorizes and writes an edit. Aster has nobody to ask, so what needs approval is refused."""
    await Guard(job.backend, job.agent.id, job.lease.name).authorize(scopes_of(edit.changes))
    await write_memory(
        job.backend,
        job.agent,
        edit.changes,
        actor=ACTOR_ASTER,
        summary=edit.summary,
        operation_id=operation_id,
    )


async def read_file(job: Job, path: str) -> File:
    """The file, or an empty one with no version if it does not exist."""
    memory = await job.backend.current_memory(job.agent)
    return await memory.file(path) or File(path=path)


async def _edit_for(job: Job, action: Action) -> Edit:
    asked_at = datetime.fromtimestamp(action.asked_at, parse_zone(job.agent.config.timezone))
    if isinstance(action.wanted, Fact):
        return await _fact_edit(job, action.wanted, asked_at)
    return await _reminder_edit(job, action.wanted, asked_at, action.conversation_id)


async def _fact_edit(job: Job, fact: Fact, asked_at: datetime) -> Edit:
    agent = await job.backend.store.read_small(get_agent, job.agent.id)
    blocks = await job.backend.memory(agent).files(patterns=BLOCK_PATTERNS)
    path = facts.destination(fact.file, blocks)
    file = blocks.get(path) or await read_file(job, path)
    old = facts.outdated_text(fact, file.body)
    summary = f"Saved to {path}: {fact.fact}" + (f" (was: {old})" if old else "")
    at_root = ROOT_INDEX in blocks and "/" not in path
    share, room = await _share_tokens(job), await block_room(job.backend, agent)
    changes = facts.fact_changes(
        fact, file, asked_at.date(), share, at_root=at_root, room_tokens=room.tokens if room else None
    )
    return Edit(summary, changes)


async def _share_tokens(job: Job) -> int:
    """The tokens that Aster's lines may take in a block: an eighth of the agent's window."""
    model = job.agent.config.model
    window = (await job.backend.peers.bifrost.Describe(ModelChoice(handle=model.handle or ""))).context_window
    return min(min(window, model.context_window or window) // 8, _LARGEST_SHARE_TOKENS)


async def _reminder_edit(job: Job, reminder: Reminder, asked_at: datetime, conversation_id: str) -> Edit:
    schedule = schedule_for(reminder, asked_at, conversation_id)
    check_frequency(schedule, job.backend.settings.schedules.shortest_interval_seconds)
    exists = (await read_file(job, schedule.path)).version
    summary = f"Scheduled a reminder ({reminder.when}): {reminder.about}"
    return Edit(summary, [] if exists else [await change_to_add(job.backend, job.agent, schedule)])
