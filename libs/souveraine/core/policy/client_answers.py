"""Checks and audits what ends a tool call's wait: a client's result, a person's decision, or a denial."""

from collections.abc import Sequence

from sqlalchemy import Connection

from souveraine.core.policy.audit_text import describe_caller
from souveraine.core.policy.authorizer import Authorizer
from souveraine.settings import Settings
from souveraine.store import turns
from souveraine.store.account import usage
from souveraine.store.account.users import Caller
from souveraine.store.agent.agents import lock_agent
from souveraine.store.conversation.conversations import Conversation, get_conversation
from souveraine.v1.messages_pb2 import WAIT_CLIENT, ClientResult, Message, Part, ToolCall

_LONGEST_REASON = 1000


def withhold_denied_results(
    connection: Connection, settings: Settings, conversation: Conversation, inputs: Sequence[Message]
) -> None:
    """Replaces a client's result with a refusal if its tool has been denied since the call."""
    answers = [answer for message in inputs for answer in message.approvals if answer.HasField("result")]
    if not answers:
        return
    names = {call.id: call.name for call in _waiting(connection, conversation) if call.wait == WAIT_CLIENT}
    authorizer = Authorizer(connection, settings, conversation.agent_id, "client")
    for answer in answers:
        if answer.tool_call_id in names:
            (verdict,) = authorizer.decide([f"client:{names[answer.tool_call_id]}"], answered=True)
            if not verdict.evaluation.allowed:
                refusal = Part(text=f"Error: the result was withheld. {verdict.refusal}")
                answer.result.CopyFrom(ClientResult(content=[refusal], failed=True))
            elif verdict.evaluation.warning:
                answer.result.content.add(text=f"Warning: {verdict.evaluation.warning}")
    authorizer.close(usage.TURN)


def audit_decisions(
    connection: Connection,
    settings: Settings,
    conversation: Conversation,
    inputs: Sequence[Message],
    caller: Caller,
) -> None:
    """Audits a person's approvals and denials. Call it before they are stored, while the calls wait."""
    if not (answers := {a.tool_call_id: a for message in inputs for a in message.approvals}):
        return
    authorizer, who = (
        Authorizer(connection, settings, conversation.agent_id, "user"),
        describe_caller(connection, caller),
    )
    for call in _waiting(connection, conversation):
        answer = answers.get(call.id)
        if answer is not None and answer.HasField("decision"):
            approved, reason = answer.decision.approve, answer.decision.reason[:_LONGEST_REASON]
            words = f"{'Approved' if approved else 'Denied'} by {who}" + (f": {reason}" if reason else "")
            _note(authorizer, call, words, allowed=approved)
    authorizer.close()


def deny_waiting_calls(
    connection: Connection,
    settings: Settings,
    conversation: Conversation,
    reason: str,
    caller: Caller | None = None,
) -> tuple[str, list[str]] | None:
    """As `turns.deny_waiting_calls`, with the audit. `caller` is the person who cancelled, if one did."""
    calls = _waiting(connection, conversation)
    if denied := turns.deny_waiting_calls(connection, conversation, reason):
        authorizer = Authorizer(connection, settings, conversation.agent_id, "user" if caller else "server")
        words = f"Cancelled by {describe_caller(connection, caller)}" if caller else f"Denied: {reason}"
        for call in calls:
            _note(authorizer, call, words, allowed=False)
        authorizer.close()
    return denied


def _waiting(connection: Connection, conversation: Conversation) -> list[ToolCall]:
    lock_agent(connection, conversation.agent_id)
    waiting = turns.waiting_calls(connection, get_conversation(connection, conversation.id))
    return waiting[1] if waiting else []


def _note(authorizer: Authorizer, call: ToolCall, words: str, *, allowed: bool) -> None:
    verb = "client" if call.wait == WAIT_CLIENT else "tool"
    authorizer.note(f"{verb}:{call.name}", f"{words} (call {call.id})", allowed=allowed)
