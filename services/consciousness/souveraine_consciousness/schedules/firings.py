"""Takes a firing from due to done: starts its turn, tries it again, or gives the person its own text."""

from contextlib import suppress
from dataclasses import dataclass, field, replace

from sqlalchemy import Connection

from souveraine.core.agent_schedules import conversation_of
from souveraine.core.notice_publisher import publish_notices
from souveraine.core.schedule_set import ScheduleEntry, state_after_firing, state_after_skip
from souveraine.errors import NotFound
from souveraine.runtime.bus import Bus
from souveraine.settings import Settings
from souveraine.store import turns
from souveraine.store.agent.agents import Agent
from souveraine.store.background.schedule_states import Firing, ScheduleState
from souveraine.store.conversation import history, runs
from souveraine.store.conversation.runs import Run
from souveraine.v1.events_pb2 import Notice
from souveraine.v1.messages_pb2 import LEFT_OUT_WITHDRAWN
from souveraine_consciousness.schedules import own_text
from souveraine_consciousness.schedules.runs import is_forbidden, obstacle_to, start_turn

_PAUSES = (1 / 30, 1 / 15, 1 / 8, 1 / 6, 1 / 6, 1 / 6, 1 / 6)
"""Before each further try, as a share of the patience."""
_LONGEST_POLL_SECONDS = 10
_SILENT = "The model has not answered."


@dataclass
class Effects:
    """What the bus is told once the transaction has committed. That only saves time."""

    started: list[Run] = field(default_factory=list)
    aborted: list[Run] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    to_wake: list[str] = field(default_factory=list)

    async def announce(self, bus: Bus, agent_id: str) -> None:
        for run in self.started:
            await bus.request_run(run.id)
        await bus.wake(agent_id, self.to_wake)
        for run in self.aborted:
            await bus.announce_change(agent_id, run.conversation_id, run.id)
        await publish_notices(bus, agent_id, self.notices)


class Firings:
    """One look at an agent's firings. The caller holds the agent's lock, and saves the states it is given."""

    def __init__(self, connection: Connection, settings: Settings, agent: Agent, now: float) -> None:
        self._connection = connection
        self._settings = settings
        self._agent = agent
        self._now = now
        self._patience = settings.schedules.patience_seconds
        self._reserved: set[str] = set()
        """The conversations that end with a failed firing, which can be retried only while it is the last."""
        self.effects = Effects()

    def advance(self, entry: ScheduleEntry) -> ScheduleState:
        """The schedule's state after whatever its firing needs now."""
        state = entry.state
        if state.firing and state.firing.run_id:
            state = _with(state, self._follow(entry, state.firing, state.firing.run_id))
            if state.firing:
                return state
        if not state.is_due(self._now):
            return _with(state, None)
        return self._begin(replace(entry, state=state), state.firing or Firing(since=self._now))

    def look_at(self, state: ScheduleState) -> float | None:
        """When to check next. An open firing is checked ever less often, as an approval can take a day."""
        if (firing := state.firing) is None:
            return state.due_at
        poll = self._now + min(0.5 + (self._now - firing.since) / 20, _LONGEST_POLL_SECONDS)
        return min(
            time for time in (poll, firing.since + self._patience, state.due_at or 0) if time > self._now
        )

    def _begin(self, entry: ScheduleEntry, firing: Firing) -> ScheduleState:
        zone, now = self._agent.config.timezone, self._now
        if obstacle := self._obstacle(entry):
            may_tell = entry.at_set_time and not firing.told and self._is_over(firing.since)
            if not may_tell or is_forbidden(self._connection, self._settings, self._agent, entry):
                return _with(entry.state, firing)
            firing = self._tell(entry, firing, obstacle)
            # A reminder has done its job once its text is out. A task still needs its turn.
            if entry.schedule.is_reminder:
                return _with(state_after_firing(entry, None, zone, now), None)
            return _with(entry.state, firing)
        if started := self._start(entry, firing.model_copy(update={"started_at": now}), None):
            return _with(state_after_firing(entry, started.run_id, zone, now), started)
        return _with(state_after_skip(entry, zone, now), None)

    def _follow(self, entry: ScheduleEntry, firing: Firing, run_id: str) -> Firing | None:
        """The firing, or None once it is done."""
        run = self._latest_try(run_id)
        if run is None or run.status in ("completed", "cancelled"):
            return None
        if run.active:
            return self._watch(entry, firing, run)
        began = firing.since if entry.schedule.is_reminder else firing.started_at or firing.since
        if self._is_over(began):
            if not firing.told:
                self._tell(entry, firing, run.error or _SILENT)
            return None
        pauses = _PAUSES[firing.attempts - 1 :]
        rested = pauses and self._now >= (run.completed_at or 0) + pauses[0] * self._patience
        if rested and not self._obstacle(entry):
            return self._start(entry, firing, run)
        self._reserved.add(run.conversation_id)
        return firing

    def _watch(self, entry: ScheduleEntry, firing: Firing, run: Run) -> Firing | None:
        """Gives the text if the model hangs. A turn that is making progress is left alone."""
        if firing.told or not entry.at_set_time or not self._is_over(firing.since):
            return firing
        output = runs.output_of(self._connection, run)
        if not output and entry.schedule.is_reminder:
            # Otherwise a late reply would be a second reminder.
            ending = turns.RunEnding("llm_api_error", _SILENT)
            self.effects.to_wake += turns.abort_run(self._connection, run, ending, None)
            self.effects.aborted.append(run)
            self._tell(entry, firing, firing.error or _SILENT)
            return None
        if output and (output[-1].tool_calls or not self._is_over(output[-1].created_at)):
            return firing
        return self._tell(entry, firing, firing.error or _SILENT)

    def _latest_try(self, run_id: str) -> Run | None:
        """A person may have retried the run. None if they have withdrawn it, or deleted its conversation."""
        with suppress(NotFound):
            run = runs.get_run(self._connection, run_id)
            if run.status != "failed":
                return run
            first = run.request.retries_from or run.first_number
            for opening in history.between(self._connection, run.conversation_id, first, first):
                if opening.left_out != LEFT_OUT_WITHDRAWN:
                    return runs.get_run(self._connection, opening.run_id)
        return None

    def _obstacle(self, entry: ScheduleEntry) -> str | None:
        conversation = conversation_of(self._connection, self._agent, entry.schedule)
        if conversation.id in self._reserved:
            return _SILENT
        return obstacle_to(self._connection, self._settings, conversation)

    def _start(self, entry: ScheduleEntry, firing: Firing, failed: Run | None) -> Firing | None:
        if (run := start_turn(self._connection, self._settings, self._agent, entry, failed)) is None:
            return None
        self.effects.started.append(run)
        error = failed.error if failed else None
        return firing.model_copy(update={"run_id": run.id, "attempts": firing.attempts + 1, "error": error})

    def _tell(self, entry: ScheduleEntry, firing: Firing, reason: str) -> Firing:
        tell = own_text.deliver if entry.at_set_time else own_text.report_failure
        notices, to_wake = tell(self._connection, self._agent, entry.schedule, reason)
        self.effects.notices += notices
        self.effects.to_wake += to_wake
        return firing.model_copy(update={"told": True})

    def _is_over(self, since: float) -> bool:
        return self._now >= since + self._patience


def _with(state: ScheduleState, firing: Firing | None) -> ScheduleState:
    last_run_id = (firing and firing.run_id) or state.last_run_id
    return state.model_copy(update={"firing": firing, "last_run_id": last_run_id})
