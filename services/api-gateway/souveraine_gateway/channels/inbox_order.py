"""Which of a channel's waiting messages may be taken now."""

import time
from collections.abc import Sequence

from sqlalchemy import Connection

from souveraine.store.channels import channels
from souveraine.store.channels.channels import ChannelRecord
from souveraine.store.channels.inbox import InboxMessage
from souveraine.store.conversation import runs
from souveraine_gateway.channels import approvals
from souveraine_gateway.channels.commands import parse_command

APPROVAL_GRACE_SECONDS = 60
"""How long messages that were sent before a request for approval wait for the person to answer that."""


def is_stop(message: InboxMessage) -> bool:
    return parse_command(message.text).name == "stop" and not (
        message.image or message.file or message.unreadable
    )


def next_message(
    connection: Connection, record: ChannelRecord, waiting: Sequence[InboxMessage]
) -> InboxMessage | None:
    """The oldest if its turn has come. Until then, only /stop and the answer to a request go ahead of it."""
    if not waiting:
        return None
    decisive = next((each for each in waiting if is_stop(each) or _decides(connection, record, each)), None)
    return decisive if _must_wait(connection, record, waiting, decisive) else waiting[0]


def _must_wait(
    connection: Connection,
    record: ChannelRecord,
    waiting: Sequence[InboxMessage],
    decisive: InboxMessage | None,
) -> bool:
    conversation = channels.conversation_of(connection, record)
    if runs.active_run(connection, conversation.id):
        return True
    if not (request := approvals.request_in(connection, record, conversation)):
        return False
    # The next message would deny the calls, though the person may have answered, or not seen them yet.
    unseen = all(each.received_at < request.asked_at for each in waiting)
    return decisive is not None or (unseen and time.time() < request.asked_at + APPROVAL_GRACE_SECONDS)


def _decides(connection: Connection, record: ChannelRecord, message: InboxMessage) -> bool:
    decision = approvals.decision_of(message)
    return bool(decision and approvals.decided_request(connection, record, decision, message.received_at))
