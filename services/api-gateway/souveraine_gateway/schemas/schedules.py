"""Letta's scheduled messages."""

from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import Field, field_validator

from souveraine.core.schedule_set import ScheduleEntry
from souveraine.domain.ids import new_id
from souveraine.domain.schedules import Schedule, new_schedule, next_time, recurring
from souveraine.domain.times import parse_duration
from souveraine.errors import Invalid
from souveraine.store.agent.agents import Agent
from souveraine_gateway.schemas.common import Body, Json, date
from souveraine_gateway.schemas.inputs import MessageInput
from souveraine_gateway.schemas.refusals import Refused, refuse

# As milliseconds this is in 1973, and as seconds in 5138.
_SURELY_MILLISECONDS = 1e11


class Timing(Body):
    scheduled_at: Annotated[float, Field(ge=0, le=3e13)] | None = None
    cron_expression: str | None = None

    def as_fields(self) -> Json:
        if (self.scheduled_at is None) == (self.cron_expression is None):
            raise Invalid("schedule: give either `scheduled_at` or `cron_expression`")
        if self.scheduled_at is None:
            return recurring(self.cron_expression or "")
        unit = 1000 if self.scheduled_at >= _SURELY_MILLISECONDS else 1
        return {"kind": "once", "schedule": date(self.scheduled_at / unit)}


class ScheduledMessage(MessageInput):
    otid: Annotated[Refused, refuse("each firing is a new message")] = None
    sender_id: Annotated[Refused, refuse("a scheduled message can have only a `name`")] = None

    @field_validator("content", mode="before")
    @classmethod
    def _has_no_image(cls, parts: Any) -> Any:
        if isinstance(parts, list) and any(isinstance(p, dict) and p.get("type") == "image" for p in parts):
            raise Invalid("a scheduled message can hold only text, and no image")
        return parts


class NewSchedule(Body):
    messages: Annotated[list[ScheduledMessage], Field(min_length=1, max_length=100)]
    schedule: Timing
    max_steps: int | None = None
    callback_url: str | None = None
    include_return_message_types: list[str] | None = None

    def as_schedule(self) -> Schedule:
        *earlier, last = map(_text_message, self.messages)
        return new_schedule(
            name=new_id("schedule"),
            prompt=last["content"].strip(),
            role=last["role"],
            sender=last["name"],
            preceded_by=earlier,
            max_steps=self.max_steps,
            callback_url=self.callback_url or "",
            include_return_message_types=self.include_return_message_types,
            created_at=datetime.now(UTC).isoformat(timespec="seconds"),
            **self.schedule.as_fields(),
        )


def _text_message(message: MessageInput) -> Json:
    text = "\n".join(part.text or "" for part in message.content)
    return {"role": message.role, "content": text, "name": message.name or ""}


def schedule_json(agent: Agent, entry: ScheduleEntry) -> Json:
    schedule, state = entry.schedule, entry.state
    parts = [(each.role, each.content, each.name) for each in schedule.preceded_by]
    parts.append((schedule.role or "system", schedule.prompt, schedule.sender))
    messages = [{"role": role, "content": text, "name": name or None} for role, text, name in parts]
    return {
        "id": schedule.name,
        "agent_id": agent.id,
        "message": {
            "messages": messages,
            "callback_url": schedule.callback_url or None,
            **schedule.model_dump(include={"max_steps", "include_return_message_types"}),
        },
        "schedule": _timing_json(agent, schedule),
        "next_scheduled_time": date(state.due_at),
        "souveraine": {
            **schedule.model_dump(include={"kind", "enabled", "source"}),
            **state.model_dump(include={"fire_count", "last_run_id"}),
            "path": schedule.path,
            "last_fired_at": date(state.last_fired_at),
        },
    }


def _timing_json(agent: Agent, schedule: Schedule) -> Json:
    if schedule.kind == "once" and (time := next_time(schedule, datetime.now(UTC), agent.config.timezone)):
        return {"type": "one-time", "scheduled_at": round(time.timestamp() * 1000)}
    if schedule.kind == "interval":
        return {"type": "recurring", "cron_expression": f"@every {parse_duration(schedule.schedule):.0f}s"}
    return {"type": "recurring", "cron_expression": schedule.schedule}
