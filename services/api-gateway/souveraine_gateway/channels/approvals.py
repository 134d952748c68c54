"""Finds the tool calls that a button or a reply decides."""

from dataclasses import dataclass

from sqlalchemy import Connection

from souveraine.store import turns
from souveraine.store.channels.channels import ChannelRecord
from souveraine.store.channels.inbox import InboxMessage
from souveraine.store.conversation import conversations, runs
from souveraine.store.conversation.conversations import Conversation
from souveraine_gateway.channels.commands import parse_command


@dataclass(frozen=True)
class Decision:
    approve: bool
    message_id: str = ""
    """The reply whose calls a button names. Without it, the latest request is meant."""
    reason: str = ""


@dataclass(frozen=True)
class Request:
    """Calls that wait for an answer."""

    conversation: Conversation
    message_id: str
    asked_at: float
    in_chat: bool
    """Whether this channel asked for it. The viewport's and other clients' requests are not shown there."""


def decision_of(message: InboxMessage) -> Decision | None:
    if message.button:
        verb, _, message_id = message.button.partition(":")
        # A button that is not ours names no request, and so is stale.
        return Decision(verb == "approve", message_id if verb in ("approve", "deny") and message_id else "?")
    command = parse_command(message.text)
    if command.name == "deny":
        return Decision(False, reason=command.argument)
    # With more words, such as "/approve only the first", it is not a plain yes.
    return Decision(True) if command.name == "approve" and not command.argument else None


def request_in(connection: Connection, record: ChannelRecord, conversation: Conversation) -> Request | None:
    if not (waiting := turns.waiting_calls(connection, conversation)):
        return None
    run = runs.get_run(connection, waiting[0].run_id)
    in_chat = run.request.channel_id == record.id or (run.request.scheduled and not run.request.channel_id)
    return Request(conversation, waiting[0].id, run.completed_at or 0, in_chat)


def requests_in_chat(connection: Connection, record: ChannelRecord) -> list[Request]:
    waiting = conversations.waiting_conversations(connection, record.agent_id)
    requests = (request_in(connection, record, conversation) for conversation in waiting)
    return [request for request in requests if request and request.in_chat]


def decided_request(
    connection: Connection, record: ChannelRecord, decision: Decision, received_at: float
) -> Request | None:
    """A reply decides nothing that was asked after it came, so a second /approve allows no unseen call."""
    requests = requests_in_chat(connection, record)
    if decision.message_id:
        return next((request for request in requests if request.message_id == decision.message_id), None)
    seen = (request for request in requests if request.asked_at <= received_at)
    return max(seen, key=lambda request: request.asked_at, default=None)
