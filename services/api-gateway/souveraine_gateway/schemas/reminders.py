"""Schedules as a person's form has them: a text and a pattern."""

from datetime import UTC, datetime
from typing import Annotated

from pydantic import ConfigDict, StringConstraints

from souveraine.core.schedule_set import ScheduleEntry
from souveraine.domain.schedule_patterns import Pattern, cron_in_words, pattern_of
from souveraine.domain.schedule_timing import TIMES_STATED, upcoming
from souveraine.domain.schedules import MAX_PROMPT_CHARACTERS, Schedule
from souveraine.store.agent.agents import Agent
from souveraine.store.conversation.fired import Fired
from souveraine.store.conversation.runs import Run
from souveraine_gateway.schemas.common import Body, Json, date

_Text = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_PROMPT_CHARACTERS)
]


class NewReminder(Body):
    model_config = ConfigDict(extra="forbid")
    text: _Text
    pattern: Pattern
    task: bool = False
    """Whether the text is for the agent to act on, and not for the person."""


class ReminderUpdate(Body):
    """What is left out stays as it is."""

    model_config = ConfigDict(extra="forbid")
    text: _Text | None = None
    pattern: Pattern | None = None
    task: bool | None = None
    paused: bool | None = None


def next_times(agent: Agent, schedule: Schedule, planned: float | None) -> list[str]:
    """From the time that is planned, on which an interval's depend."""
    if planned is None:
        return []
    first = datetime.fromtimestamp(planned, UTC)
    later = upcoming(schedule, max(first, datetime.now(UTC)), agent.config.timezone)
    return [time.isoformat() for time in [first, *later][:TIMES_STATED]]


def reminder_json(agent: Agent, entry: ScheduleEntry, last_run: Run | None) -> Json:
    schedule, state, zone, now = entry.schedule, entry.state, agent.config.timezone, datetime.now(UTC)
    coming = [datetime.fromtimestamp(state.next_at, UTC)] if state.next_at else upcoming(schedule, now, zone)
    pattern = pattern_of(schedule, (coming or [now])[0], zone)
    return {
        "id": schedule.name,
        "path": schedule.path,
        "protected": entry.file.protected,
        "text": schedule.text,
        "task": not schedule.is_reminder,
        "paused": not schedule.enabled,
        "pattern": pattern and pattern.model_dump(mode="json"),
        "description": cron_in_words(schedule.schedule) if schedule.kind == "cron" else None,
        "timezone": schedule.timezone or zone,
        "next_times": next_times(agent, schedule, state.next_at),
        "firing": state.firing is not None,
        "last": _last_json(entry, last_run),
    }


def _last_json(entry: ScheduleEntry, run: Run | None) -> Json | None:
    if entry.state.last_fired_at is None:
        return None
    # Without a run, the server sent the text. A run that is gone went with its conversation.
    status = run.status if run else "unknown" if entry.state.last_run_id else "sent_by_server"
    return {"date": date(entry.state.last_fired_at), "status": status, "error": run and run.error}


def fired_json(fired: Fired) -> Json:
    shown = ("agent_id", "agent_name", "conversation_id", "outcome", "text", "reminder")
    return {"id": fired.message_id, "date": date(fired.at)} | {name: getattr(fired, name) for name in shown}
