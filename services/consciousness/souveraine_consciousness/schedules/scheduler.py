"""Notices changed schedule files, and fires what is due. Any number of workers may do this at once."""

import asyncio
import contextlib
import logging
from dataclasses import replace

from sqlalchemy import Connection

from souveraine.core.agent_schedules import read_files
from souveraine.core.backend import Backend
from souveraine.core.memory.shards import schedule_changes
from souveraine.core.schedule_set import (
    ScheduleEntry,
    build_schedule_set,
    finished_once_states,
)
from souveraine.domain.schedules import name_of
from souveraine.errors import Conflict, Unavailable
from souveraine.store.agent.agents import Agent, get_agent, lock_agent
from souveraine.store.background import schedule_states
from souveraine.store.background.schedule_states import DueCheck
from souveraine.v1.memfs_pb2 import ACTOR_SERVER, Change, Snapshot
from souveraine.v1.schedules_pb2 import FeedPosition
from souveraine_consciousness.schedules.authors import written_by_person
from souveraine_consciousness.schedules.firings import Effects, Firings

log = logging.getLogger(__name__)

_AT_ONCE = 8
_ROUNDS = 50
_NEAR_SECONDS = 1.0
_SHORTEST_PAUSE_SECONDS = 0.02
_RETRY_SECONDS = 10


class Scheduler:
    """Serves the agents of one memfs shard, so that a shard that is down delays no other."""

    def __init__(self, backend: Backend, shard: int) -> None:
        self._backend = backend
        self._shard = shard
        self._position = FeedPosition()

    async def sweep(self) -> None:
        """Returns once no check is near. It waits for a near one, which the next sweep would find late."""
        while True:
            try:
                await self._follow_feed()
            except Unavailable as error:
                log.warning("schedules wait", extra={"reason": str(error)})
                return
            store = self._backend.store
            wait = await store.read_small(schedule_states.seconds_to_next_check, self._shard, _NEAR_SECONDS)
            if wait is None:
                return
            await asyncio.sleep(max(wait, _SHORTEST_PAUSE_SECONDS))
            await self._check_due()

    async def _check_due(self) -> None:
        for _ in range(_ROUNDS):
            looks = await self._backend.store.read_small(schedule_states.due_checks, self._shard, _AT_ONCE)
            await asyncio.gather(*map(self._check_agent, looks))
            if len(looks) < _AT_ONCE:
                break

    async def _follow_feed(self) -> None:
        while True:
            changes = await schedule_changes(self._backend.peers.shard(self._shard), self._position)
            if changes.versions:
                await self._backend.store.write(schedule_states.record_versions, dict(changes.versions))
            self._position = changes.position
            if not changes.more:
                return

    async def _check_agent(self, look: DueCheck) -> None:
        """Reads an agent's schedules and fires those due, so one just deleted or changed does not fire."""
        store = self._backend.store
        try:
            agent = await store.read(get_agent, look.agent_id)
            snapshot = await read_files(self._backend, agent)
            known = await store.read_small(schedule_states.states_of, agent.id)
            authors = await written_by_person(self._backend, agent, snapshot.files, known)
            effects, spent = await store.write(self._fire_due, look, agent, snapshot, authors)
            await effects.announce(self._backend.bus, agent.id)
            for entry in spent:
                await self._remove(agent, entry)
        except Exception:
            log.exception("schedules not attended to", extra={"agent_id": look.agent_id})
            await store.write(schedule_states.check_again, look.agent_id, _RETRY_SECONDS)

    def _fire_due(
        self,
        connection: Connection,
        look: DueCheck,
        agent: Agent,
        snapshot: Snapshot,
        authors: dict[str, bool],
    ) -> tuple[Effects, list[ScheduleEntry]]:
        """Returns what the bus is to be told, and the schedules that will not fire again."""
        lock_agent(connection, agent.id)
        if (now := schedule_states.claim_check(connection, look)) is None:
            return Effects(), []
        zone, known = agent.config.timezone, schedule_states.states_of(connection, agent.id)
        schedule_set = build_schedule_set(snapshot.files, known, zone, self._backend.settings.schedules, now)
        for name, entry in schedule_set.entries.items():
            if entry.file.path in authors:
                author = {"file_version": entry.file.version, "by_person": authors[entry.file.path]}
                schedule_set.entries[name] = replace(entry, state=entry.state.model_copy(update=author))
        firings = Firings(connection, self._backend.settings, agent, now)
        for entry in schedule_set.due(now):
            schedule_set.entries[entry.schedule.name] = replace(entry, state=firings.advance(entry))
        states = {name: entry.state for name, entry in schedule_set.entries.items()}
        spent = [entry for entry in schedule_set.entries.values() if entry.spent and not entry.file.protected]
        times = [time for state in states.values() if (time := firings.look_at(state)) is not None]
        look_at = min(times + [now + _RETRY_SECONDS] * bool(spent), default=None)
        # A file that is broken for a while goes on where it was.
        states |= {name: known[name] for name in map(name_of, schedule_set.problems) if name in known}
        schedule_states.save_states(
            connection,
            agent.id,
            finished_once_states(known) | states,
            snapshot.version if snapshot.files else "",
            look_at,
        )
        return firings.effects, spent

    async def _remove(self, agent: Agent, entry: ScheduleEntry) -> None:
        """Deletes a spent schedule's file, which would fire again wherever the memory is imported."""
        summary = f"Remove the schedule {entry.schedule.name}, which has fired"
        removal = Change(path=entry.file.path, delete=True, if_version=entry.file.version)
        with contextlib.suppress(Conflict):
            await self._backend.memory(agent).write([removal], actor=ACTOR_SERVER, summary=summary)
