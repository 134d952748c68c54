"""Starts the run of a schedule that is due, or says why it must wait."""

from sqlalchemy import Connection

from souveraine.core.agent_schedules import conversation_of
from souveraine.core.policy.authorizer import Authorizer, load_effective_policy
from souveraine.core.policy.usage_caps import check_caps
from souveraine.core.run_lifecycle import retry_run, start_run
from souveraine.core.schedule_set import ScheduleEntry
from souveraine.domain.messages import new_message
from souveraine.domain.schedules import DUE_HEADING, PrecedingMessage, Schedule
from souveraine.errors import OverLimit
from souveraine.settings import Settings
from souveraine.store.account import usage
from souveraine.store.agent.agents import Agent, lock_for_new_work
from souveraine.store.conversation import failed_runs, history, runs
from souveraine.store.conversation.conversations import Conversation
from souveraine.store.conversation.exposure import exposure_of
from souveraine.store.conversation.runs import Run, RunRequest
from souveraine.v1.messages_pb2 import LEFT_OUT_WITHDRAWN, Message, Role


def obstacle_to(connection: Connection, settings: Settings, conversation: Conversation) -> str | None:
    """Why no turn can start in the conversation now, in words for its person."""
    agent_id = conversation.agent_id
    if conversation.waiting_until is not None:
        return "A tool call in this conversation waits for an answer."
    if runs.active_run(connection, conversation.id):
        return "Another turn is under way in this conversation."
    try:
        check_caps(connection, settings, agent_id)
    except OverLimit as error:
        return str(error)
    return (
        lock_for_new_work(connection, agent_id)
        or load_effective_policy(connection, settings, agent_id).blocked_reason
    )


def is_forbidden(connection: Connection, settings: Settings, agent: Agent, entry: ScheduleEntry) -> bool:
    """Whether the constitution's rules refuse the firing, even while the agent is stopped."""
    rules = load_effective_policy(connection, settings, agent.id).verified
    return rules is not None and not rules.evaluate(_action(entry.schedule)).allowed


def start_turn(
    connection: Connection, settings: Settings, agent: Agent, entry: ScheduleEntry, failed: Run | None
) -> Run | None:
    """Starts the firing's turn, or tries its `failed` run again. None if the constitution refuses it."""
    schedule = entry.schedule
    authorizer = Authorizer(connection, settings, agent.id, "schedule")
    (verdict,) = authorizer.decide([_action(schedule)])
    authorizer.close(usage.TURN)
    if not verdict.evaluation.allowed:
        return None
    if failed and failed_runs.is_retryable(connection, failed):
        return retry_run(connection, settings, failed, failed.request)
    if failed:
        # The conversation has gone on, so the message moves to its end.
        history.leave_out(connection, failed_runs.inputs_of(connection, failed), LEFT_OUT_WITHDRAWN)
    request = RunRequest(scheduled=True, at_set_time=entry.at_set_time, client_data={"background": True})
    request.max_steps = schedule.max_steps or request.max_steps
    request.reminder = schedule.text if schedule.is_reminder else None
    if schedule.callback_url and entry.by_person:
        request.callback_url = schedule.callback_url
        request.client_data["include_return_message_types"] = schedule.include_return_message_types
    messages = _messages(schedule)
    if not entry.by_person and exposure_of(connection, agent.id):
        for message in messages:
            message.untrusted = True
    return start_run(connection, settings, conversation_of(connection, agent, schedule), messages, request)[0]


def _action(schedule: Schedule) -> str:
    return f"exec:schedule/{schedule.name}"


def _messages(schedule: Schedule) -> list[Message]:
    heading = "" if schedule.role else f"Your schedule {schedule.name} is due. {DUE_HEADING}"
    last = PrecedingMessage.model_construct(
        role=schedule.role or "system", content=heading + schedule.prompt, name=schedule.sender
    )
    return [_message(said) for said in (*schedule.preceded_by, last)]


def _message(said: PrecedingMessage) -> Message:
    message = new_message(Role.Value(f"ROLE_{said.role.upper()}"), said.content)
    message.name = said.name
    return message
