"""Waiting tool calls as questions that a client answers one by one. The last answer starts the next run."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from sqlalchemy import Connection

from souveraine.core.policy.authorizer import load_effective_policy
from souveraine.core.run_lifecycle import start_run
from souveraine.domain.text import parse_json
from souveraine.errors import Invalid, NotFound
from souveraine.settings import Settings
from souveraine.store import turns
from souveraine.store.agent.agents import get_agent, lock_agent
from souveraine.store.conversation import call_answers, runs
from souveraine.store.conversation.conversations import Conversation, get_conversation
from souveraine.store.conversation.runs import Run, RunRequest
from souveraine.v1.messages_pb2 import WAIT_CLIENT, ToolCall
from souveraine_gateway.schemas.common import Json
from souveraine_gateway.schemas.inputs import AnswerInput, ApprovalInput
from souveraine_gateway.usecases.context import RequestContext
from souveraine_gateway.usecases.history import get_message
from souveraine_gateway.usecases.turns import announce_run

_NOT_WAITING = "This call no longer waits for an answer."
_CHANGED = "it was approved only with other arguments, and a call to the server's tool cannot be changed"


@dataclass(frozen=True)
class Question:
    id: str
    """The same on every gateway, and never used for another question."""
    wants: Literal["decision", "result"]
    call: ToolCall
    arguments: Json


@dataclass(frozen=True)
class WaitingCalls:
    run: Run
    """The run that made the calls."""
    questions: list[Question]
    answers: list[AnswerInput]
    """Of the calls that have no question left."""


def read_waiting_calls(
    connection: Connection, settings: Settings, conversation: Conversation
) -> WaitingCalls | None:
    if not (waiting := turns.waiting_calls(connection, conversation)):
        return None
    reply, calls = waiting
    found = WaitingCalls(runs.get_run(connection, reply.run_id), [], [])
    given = call_answers.answers_of(connection, conversation.id)
    policy = load_effective_policy(connection, settings, conversation.agent_id)
    rules = get_agent(connection, conversation.agent_id).config.tool_rules
    guarded = {rule.tool_name for rule in rules if rule.type == "requires_approval"}
    for place, call in enumerate(calls):
        decision_id, result_id = (f"{wants}:{reply.id}:{place}" for wants in ("decision", "result"))
        decision, on_client = given.get(decision_id), call.wait == WAIT_CLIENT
        needs_decision = (
            not on_client
            or call.name in guarded
            or found.run.request.asks_before(call.name)
            or policy.evaluate(f"client:{call.name}").requires_approval
        )
        if final := given.get(result_id) or (
            None if decision and decision["approve"] and on_client else decision
        ):
            found.answers.append(AnswerInput.model_validate(final | {"tool_call_id": call.id}))
        elif needs_decision and not decision:
            found.questions.append(Question(decision_id, "decision", call, _arguments(call)))
        else:
            changed = (decision or {}).get("arguments")
            arguments = _arguments(call) if changed is None else changed
            found.questions.append(Question(result_id, "result", call, arguments))
    return found


async def conversation_asked_in(context: RequestContext, question_id: str) -> Conversation:
    try:
        reply = await get_message(context, question_id.partition(":")[2].rpartition(":")[0])
    except NotFound:
        raise NotFound(_NOT_WAITING) from None
    return (await context.conversation(reply.conversation_id))[1]


async def answer_call(
    context: RequestContext,
    conversation: Conversation,
    question_id: str,
    answer: Json,
    next_request: Callable[[RunRequest], RunRequest],
) -> None:
    """`answer` has the fields of an `AnswerInput`. An approval may also have other `arguments`."""
    settings = context.settings

    def transaction(connection: Connection) -> Run | None:
        lock_agent(connection, conversation.agent_id)
        current = get_conversation(connection, conversation.id)
        before = read_waiting_calls(connection, settings, current)
        wants = "decision" if "approve" in answer else "result"
        asked = (
            one for one in (before.questions if before else ()) if (one.id, one.wants) == (question_id, wants)
        )
        if (question := next(asked, None)) is None:
            raise NotFound(_NOT_WAITING)
        is_changed = answer.get("arguments") not in (None, question.arguments)
        cannot_run = is_changed and question.call.wait != WAIT_CLIENT
        kept = {"approve": False, "reason": _CHANGED} if cannot_run else answer
        call_answers.add(connection, conversation.id, question_id, kept)
        after = read_waiting_calls(connection, settings, current)
        if after is None or after.questions:
            return None
        inputs = [ApprovalInput(approvals=after.answers).message(())]
        request = context.within_limits(next_request(after.run.request))
        request.confined |= after.run.request.confined
        return start_run(connection, settings, current, inputs, request, context.caller)[0]

    if run := await context.gateway.store.write(transaction):
        await announce_run(context, run)


def _arguments(call: ToolCall) -> Json:
    with suppress(Invalid):
        if isinstance(arguments := parse_json(call.arguments or "{}"), dict):
            return arguments
    return {"raw": call.arguments}
