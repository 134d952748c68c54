"""Queues what the end of a run has to tell: a reply, a failure, a request for approval, a callback."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Connection

from souveraine.domain import chat_text
from souveraine.domain.messages import unanswered_calls
from souveraine.store.channels import outbox
from souveraine.store.conversation import history
from souveraine.store.conversation.failed_runs import inputs_of
from souveraine.store.conversation.runs import Run
from souveraine.v1.messages_pb2 import Message


@dataclass(frozen=True)
class _Outgoing:
    kind: str
    text: str
    sources: Sequence[Message] = ()
    buttons: Sequence[tuple[str, str]] = ()


def queue_outcome(connection: Connection, run: Run, stop_reason: str, error: str | None) -> list[str]:
    """Returns whom to wake. A run with no channel, schedule or callback costs no query."""
    request = run.request
    names = outbox.add_callback(connection, run.agent_id, run.id) if request.callback_url else []
    if request.channel_id:
        channel_ids, outgoing = [request.channel_id], _answer(connection, run, stop_reason, error)
    elif request.speaks_unasked and not error and stop_reason != "cancelled":
        channel_ids = outbox.paired_channels(connection, run.agent_id)
        outgoing = _unprompted(connection, run, stop_reason) if channel_ids else []
    else:
        return names
    for channel_id in channel_ids:
        for each in outgoing:
            names += outbox.add(
                connection,
                channel_id,
                each.kind,
                each.text,
                buttons=each.buttons,
                urgent=bool(request.channel_id or request.reminder or request.at_set_time),
                run_id=run.id,
                message_ids=[message.id for message in each.sources],
            )
    return list(dict.fromkeys(names))


def _answer(connection: Connection, run: Run, stop_reason: str, error: str | None) -> list[_Outgoing]:
    """A person who wrote is always told something."""
    said = chat_text.spoken(history.between(connection, run.conversation_id, run.first_output))
    if stop_reason == "cancelled":
        said = [message for message in said if message.tool_calls]  # Not the reply that was broken off.
    outgoing = [_Outgoing("reply", chat_text.joined(said), said)] if said else []
    if why := chat_text.why_unfinished(stop_reason, error):
        outgoing.append(_Outgoing("failure", why))
    outgoing += _approval(connection, run, stop_reason)
    return outgoing or [_Outgoing("failure", chat_text.NO_ANSWER)]


def _unprompted(connection: Connection, run: Run, stop_reason: str) -> list[_Outgoing]:
    """It includes the steps of earlier tries, since a scheduled run that fails sends nothing."""
    steps = history.between(connection, run.conversation_id, run.request.retries_from or run.first_output)
    # A schedule's own messages may have the assistant's role too, but belong to no step.
    said = chat_text.spoken([message for message in steps if message.step_id])
    kind = "reminder" if run.request.reminder else "scheduled"
    text, own = chat_text.joined(said), run.request.reminder or ""
    # A reminder that the model left unsaid ends the reply.
    if own and (not text or text.endswith(own.strip())):
        text = text.removesuffix(own.strip()) + chat_text.literal(own.strip())
    if text and run.request.origin:
        sender = chat_text.literal(inputs_of(connection, run)[0].name)
        text = f"After a message from the agent {sender}:\n\n{text}"
    return [*([_Outgoing(kind, text, said)] if text else []), *_approval(connection, run, stop_reason)]


def _approval(connection: Connection, run: Run, stop_reason: str) -> list[_Outgoing]:
    if stop_reason != "requires_approval":
        return []
    step = history.last_step(connection, run.conversation_id)
    reply = step[0]
    buttons = [("Approve", f"approve:{reply.id}"), ("Deny", f"deny:{reply.id}")]
    return [
        _Outgoing(
            outbox.APPROVAL, chat_text.approval_request(unanswered_calls(reply, step)), [reply], buttons
        )
    ]
