"""Starts the run of a schedule that is due."""

from sqlalchemy import Connection

from souveraine.core.agent_schedules import conversation_of
from souveraine.core.policy.authorizer import Authorizer, Verdict
from souveraine.core.policy.usage_caps import check_caps
from souveraine.core.run_lifecycle import start_run
from souveraine.core.schedule_set import ScheduleEntry
from souveraine.domain.messages import new_message
from souveraine.domain.schedules import PrecedingMessage, Schedule
from souveraine.errors import OverLimit
from souveraine.settings import Settings
from souveraine.store.account import usage
from souveraine.store.agent.agents import Agent, lock_for_new_work
from souveraine.store.conversation import runs
from souveraine.store.conversation.exposure import exposure_of
from souveraine.store.conversation.runs import Run, RunRequest
from souveraine.v1.messages_pb2 import Message, Role


def fire(
    connection: Connection, settings: Settings, agent: Agent, entry: ScheduleEntry
) -> Run | Verdict | None:
    """Returns the new run, None if the schedule must wait, or the verdict if the constitution refuses it.

    A refused firing is skipped. The caller holds the agent's lock, and records the firing with the run.
    """
    schedule = entry.schedule
    conversation = conversation_of(connection, agent, schedule)
    if conversation.waiting_until is not None or runs.active_run(connection, conversation.id):
        return None
    authorizer = Authorizer(connection, settings, agent.id, "schedule")
    if authorizer.policy.blocked_reason or _is_held(connection, settings, agent.id):
        return None
    (verdict,) = authorizer.decide([f"exec:schedule/{schedule.name}"])
    authorizer.close(usage.TURN)
    if not verdict.evaluation.allowed:
        return verdict
    request = RunRequest(scheduled=True, client_data={"background": True})
    request.max_steps = schedule.max_steps or request.max_steps
    messages = _messages(schedule)
    if not entry.by_person and exposure_of(connection, agent.id):
        for message in messages:
            message.untrusted = True
    return start_run(connection, settings, conversation, messages, request)[0]


def _is_held(connection: Connection, settings: Settings, agent_id: str) -> bool:
    try:
        check_caps(connection, settings, agent_id)
    except OverLimit:
        return True
    return bool(lock_for_new_work(connection, agent_id))


def _messages(schedule: Schedule) -> list[Message]:
    heading = "" if schedule.role else f"Your schedule {schedule.name} is due. Act on it now:\n"
    last = PrecedingMessage.model_construct(
        role=schedule.role or "system", content=heading + schedule.prompt, name=schedule.sender
    )
    return [_message(said) for said in (*schedule.preceded_by, last)]


def _message(said: PrecedingMessage) -> Message:
    message = new_message(Role.Value(f"ROLE_{said.role.upper()}"), said.content)
    message.name = said.name
    return message
