"""What the person is told, without a model, when a schedule's turn cannot be had."""

from datetime import UTC, datetime

from sqlalchemy import Connection

from souveraine.core.agent_schedules import conversation_of
from souveraine.domain.chat_text import literal
from souveraine.domain.messages import new_message
from souveraine.domain.passes import JOURNAL
from souveraine.domain.schedules import Schedule, own_text
from souveraine.domain.text import one_line, shorten
from souveraine.store.agent import tasks
from souveraine.store.agent.agents import Agent
from souveraine.store.background.notices import add_notices
from souveraine.store.channels import outbox
from souveraine.store.conversation import history, runs
from souveraine.store.conversation.conversations import update_conversation
from souveraine.store.conversation.unprompted import OWN_TEXT_OTID
from souveraine.v1.events_pb2 import Notice
from souveraine.v1.messages_pb2 import LEFT_OUT_NOTE, ROLE_ASSISTANT
from souveraine_consciousness.common.confirmations import schedule_notice

_REASON_CHARACTERS = 300


def deliver(
    connection: Connection, agent: Agent, schedule: Schedule, reason: str
) -> tuple[list[Notice], list[str]]:
    """Puts the text in the conversation, the event streams and the channels.

    Returns the notices to publish, and whom to wake.
    """
    conversation = conversation_of(connection, agent, schedule)
    text = own_text(schedule, _brief(reason))
    message = new_message(ROLE_ASSISTANT, text)
    message.otid = OWN_TEXT_OTID + message.id
    # Nothing may enter the context between a call and its result, or in the midst of a turn.
    if conversation.waiting_until is not None or runs.active_run(connection, conversation.id):
        message.left_out = LEFT_OUT_NOTE
    first = history.append(connection, agent.id, conversation.id, [message])
    update_conversation(connection, conversation.id, last_message_at=message.created_at)
    to_wake = outbox.tell_person(connection, agent.id, "reminder", literal(text), at_set_time=True)
    if not message.left_out:
        to_wake += tasks.queue(connection, agent.id, conversation.id, [JOURNAL.name], first)
    return add_notices(connection, agent.id, [schedule_notice(message.id, text, conversation.id)]), to_wake


def report_failure(
    connection: Connection, agent: Agent, schedule: Schedule, reason: str
) -> tuple[list[Notice], list[str]]:
    """As `deliver`, for a schedule whose text is not for the person. Each is reported once a day."""
    text = f"The schedule {schedule.name} failed, and this time is skipped. {_brief(reason)}"
    key = f"{agent.id} {schedule.name} {datetime.now(UTC):%F}"
    notices = add_notices(connection, agent.id, [schedule_notice(key, text, "")])
    return notices, outbox.tell_person(connection, agent.id, "failure", text) if notices else []


def _brief(reason: str) -> str:
    return shorten(one_line(reason), _REASON_CHARACTERS)
