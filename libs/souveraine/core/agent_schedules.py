"""Reads and adds to an agent's schedules, for the routes and the tool."""

import time
from contextlib import suppress
from datetime import UTC, datetime

from sqlalchemy import Connection

from souveraine.core.backend import Backend
from souveraine.core.schedule_set import ScheduleSet, build_schedule_set
from souveraine.domain.schedules import PATTERN, Schedule, check_frequency, next_time, schedule_change
from souveraine.errors import Invalid, NotFound
from souveraine.store.agent.agents import Agent
from souveraine.store.background.schedule_states import ScheduleState, states_of
from souveraine.store.conversation.conversations import (
    Conversation,
    default_conversation_id,
    get_conversation,
)
from souveraine.store.conversation.runs import get_run
from souveraine.v1.memfs_pb2 import Change, Snapshot

_LATE_SECONDS = 300


async def read_files(backend: Backend, agent: Agent) -> Snapshot:
    return await backend.memory(agent).read(patterns=[PATTERN])


async def read_schedule_set(backend: Backend, agent: Agent) -> ScheduleSet:
    states = await backend.store.read(current_states, agent.id)
    files = (await read_files(backend, agent)).files
    return build_schedule_set(files, states, agent.config.timezone, backend.settings.schedules, time.time())


def current_states(connection: Connection, agent_id: str) -> dict[str, ScheduleState]:
    """A firing whose turn has just succeeded is done, though the scheduler has yet to see that."""
    states = states_of(connection, agent_id)
    for state in states.values():
        with suppress(NotFound):
            if state.open_run_id and get_run(connection, state.open_run_id).status == "completed":
                state.firing = None
    return states


def conversation_of(connection: Connection, agent: Agent, schedule: Schedule) -> Conversation:
    """The conversation in which a schedule fires: the one that it names, or else the default."""
    with suppress(NotFound):
        named = get_conversation(connection, schedule.conversation_id)
        if named.agent_id == agent.id:
            return named
    return get_conversation(connection, default_conversation_id(agent.id))


def schedule_problems(connection: Connection, agent: Agent, schedule_set: ScheduleSet) -> dict[str, str]:
    """What is wrong with each schedule file, by path, including a conversation that does not exist."""
    misplaced = {
        entry.file.path: f"the agent has no conversation {wanted[:60]!r}, so it fires in the default one"
        for entry in schedule_set.live
        if (wanted := entry.schedule.conversation_id) not in ("", "default")
        and conversation_of(connection, agent, entry.schedule).id != wanted
    }
    ignored = {
        entry.file.path: "its callback_url is ignored, since a person was not the last to change the file"
        for entry in schedule_set.live
        # Who changed it is known once the scheduler has seen this version.
        if entry.schedule.callback_url
        and entry.state.file_version == entry.file.version
        and not entry.by_person
    }
    return schedule_set.faults | ignored | misplaced


def first_time(backend: Backend, agent: Agent, schedule: Schedule) -> datetime:
    """When a new schedule first fires. Raises `Invalid` if it is too frequent or has no time ahead."""
    check_frequency(schedule, backend.settings.schedules.shortest_interval_seconds)
    now = datetime.now(UTC)
    if (first := next_time(schedule, now, agent.config.timezone)) is None:
        raise Invalid(f"{schedule.schedule!r} never comes")
    if (now - first).total_seconds() > _LATE_SECONDS:
        raise Invalid(f"{schedule.schedule} is in the past; it is now {now:%Y-%m-%d %H:%M} UTC")
    return first


async def change_to_add(backend: Backend, agent: Agent, schedule: Schedule) -> Change:
    """The change that adds a schedule, if there is room for it."""
    most = backend.settings.schedules.max_per_agent
    live = (await read_schedule_set(backend, agent)).live
    if sum(entry.schedule.name != schedule.name and not entry.ended for entry in live) >= most:
        raise Invalid(f"an agent may have {most} schedules; delete one first")
    return schedule_change(schedule)
