"""The transactions of a turn: start, claim, record and end, and the ways to end one from outside."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest

from sqlalchemy import Connection, bindparam, func, insert, select, tuple_, update

from souveraine.domain.approvals import check_answers, results_from_answers
from souveraine.domain.ids import new_id
from souveraine.domain.messages import tool_result, unanswered_calls
from souveraine.domain.passes import Trigger, triggered_by
from souveraine.errors import Conflict, Invalid
from souveraine.store.account import usage
from souveraine.store.agent import forgettings, tasks
from souveraine.store.agent.agents import (
    Agent,
    get_agent,
    lock_agent,
    lock_for_new_work,
    record_run_end,
    take_numbers,
)
from souveraine.store.agent.tools import ToolRecord, attached_tools
from souveraine.store.background import reflections
from souveraine.store.channels.run_outcomes import queue_outcome
from souveraine.store.conversation import (
    call_answers,
    current_exchange,
    exposure,
    failed_runs,
    history,
    revisions,
)
from souveraine.store.conversation.conversations import Conversation, get_conversation, update_conversation
from souveraine.store.conversation.runs import Run, RunRequest, Status, active_run, get_run, run_from_row
from souveraine.store.db.engine import Now
from souveraine.store.db.leases import LeaseLost
from souveraine.store.db.prepared import Prepared
from souveraine.store.db.schema import agents, runs
from souveraine.v1.messages_pb2 import NOT_RUN_DENIED, ROLE_APPROVAL, Message, ToolCall

_ACTIVE = runs.c.completed_at.is_(None)
_INSERT = Prepared(insert(runs))
_CLAIM = Prepared(
    update(runs)
    .where(runs.c.id == bindparam("run_id"), _ACTIVE, runs.c.lease_until <= Now())
    .where(~forgettings.holds(runs.c.agent_id))
    .values(status="running", claims=runs.c.claims + 1, lease_until=Now() + bindparam("seconds"))
    .returning(runs)
)
_HELD = (runs.c.id == bindparam("run_id"), runs.c.claims == bindparam("held"), _ACTIVE)
_FENCE = Prepared(select(runs.c.id).where(*_HELD).with_for_update())
_UPDATE_HELD = Prepared(update(runs).where(*_HELD))
_UNCLAIMED = Prepared(
    select(runs.c.id)
    .join(agents)
    .where(_ACTIVE, runs.c.lease_until <= Now(), agents.c.transition.is_(None))
    .order_by(runs.c.created_at)
    .limit(bindparam("most"))
)


@dataclass(frozen=True)
class ClaimedRun:
    """A run that one worker holds, with what it needs to begin."""

    run: Run
    agent: Agent
    conversation: Conversation
    tools: list[ToolRecord]


@dataclass(frozen=True)
class RunEnding:
    """How a run ends, and what it queues."""

    stop_reason: str
    error: str | None = None
    wait_seconds: float | None = None
    """How long tool calls may wait for the client. None if no call waits."""
    passes: Sequence[str] = ()
    """The passes that want this exchange, besides those that every run queues."""
    reflection_interval: int | None = None
    """The user messages between reflections. Without it they are counted, but none falls due."""

    @property
    def status(self) -> Status:
        return "cancelled" if self.stop_reason == "cancelled" else "failed" if self.error else "completed"


def start_run(
    connection: Connection, conversation: Conversation, inputs: Sequence[Message], request: RunRequest
) -> tuple[Run, bool]:
    """Stores the input with its run. Returns the run and whether it is new: a repeated otid finds its own."""
    stopped = lock_for_new_work(connection, conversation.agent_id)
    conversation = get_conversation(connection, conversation.id)
    repeated = _repeated_run(connection, conversation.id, inputs)
    failed = failed_runs.find_resent_run(connection, conversation.id, inputs, repeated)
    if repeated and not failed:
        return repeated, False
    if failed:
        return retry_run(connection, failed, request, [message.otid for message in inputs]), True
    if stopped:
        raise Conflict(stopped)
    if busy := active_run(connection, conversation.id):
        raise Conflict(
            f"Another request (run_id={busy.id}) is currently being processed for this conversation. "
            "Wait for it to end, or cancel it."
        )
    stored = [*inputs, *_answer_waiting_calls(connection, conversation, inputs)]
    run_id = new_id("run")
    for message in stored:
        message.run_id = run_id
    first = history.append(connection, conversation.agent_id, conversation.id, stored)
    where = conversation.agent_id, conversation.id
    return _insert(
        connection, Run(run_id, *where, "created", request, first, first + len(inputs), time.time())
    ), True


def retry_run(connection: Connection, failed: Run, request: RunRequest, otids: Sequence[str] = ()) -> Run:
    """Stores a new run that goes on where the failed one stopped. Its input is not stored again."""
    if stopped := lock_for_new_work(connection, failed.agent_id):
        raise Conflict(stopped)
    return _go_on(connection, failed, failed_runs.exchange_start(connection, failed), request, otids)


def answer_again(connection: Connection, ended: Run, request: RunRequest) -> Run:
    """Withdraws the run's reply, and stores a new run that gives another."""
    if stopped := lock_for_new_work(connection, ended.agent_id):
        raise Conflict(stopped)
    return _go_on(connection, ended, revisions.withdraw_answer(connection, ended), request)


def _go_on(
    connection: Connection, ended: Run, began: int, request: RunRequest, otids: Sequence[str] = ()
) -> Run:
    run_id = new_id("run")
    for message, otid in zip_longest(failed_runs.inputs_of(connection, ended), otids):
        message.run_id, message.otid = run_id, otid or message.otid
        history.update_message(connection, message)
    # The run takes a number of its own, since it has no new input message.
    first = take_numbers(connection, ended.agent_id, 1)
    request = request.model_copy(update={"retries_from": began})
    where = ended.agent_id, ended.conversation_id
    return _insert(connection, Run(run_id, *where, "created", request, first, first + 1, time.time()))


def _insert(connection: Connection, run: Run) -> Run:
    if run.request.has_retrieved_text:
        exposure.record_outside_text(connection, run.agent_id)
    _INSERT.run(connection, vars(run) | {"request": run.request.model_dump(exclude_defaults=True)})
    return run


def waiting_calls(
    connection: Connection, conversation: Conversation
) -> tuple[Message, list[ToolCall]] | None:
    """The reply whose calls wait for the client, and those calls."""
    if conversation.waiting_until is None:
        return None
    step = history.last_step(connection, conversation.id)
    return step[0], unanswered_calls(step[0], step)


def claim_run(connection: Connection, run_id: str, seconds: float) -> ClaimedRun | None:
    """Takes the lease on a run for `seconds`. None if it has ended, or a worker or forgetting holds it."""
    if not (row := _CLAIM.first(connection, {"run_id": run_id, "seconds": seconds})):
        return None
    run = run_from_row(row)
    agent, conversation = (
        get_agent(connection, run.agent_id),
        get_conversation(connection, run.conversation_id),
    )
    agent = agent.with_isolated(conversation.isolated_blocks)
    if run.request.is_delegated:
        # The other rules are about the parent's turn. A delegate lacks the tools that they govern.
        held = (rule for rule in agent.config.tool_rules if run.request.may_use(rule.tool_name))
        approvals = [rule for rule in held if rule.type == "requires_approval"]
        agent = replace(agent, config=agent.config.model_copy(update={"tool_rules": approvals}))
    tools = [tool for tool in attached_tools(connection, agent.id) if run.request.may_use(tool.name)]
    return ClaimedRun(run, agent, conversation, tools)


def unclaimed_runs(connection: Connection, most: int) -> list[str]:
    return [row.id for row in _UNCLAIMED.all(connection, {"most": most})]


def backlog(connection: Connection) -> tuple[int, float | None]:
    waiting = select(func.count(), func.min(runs.c.created_at)).where(_ACTIVE, runs.c.lease_until <= Now())
    count, since = connection.execute(waiting).one()
    return count, since


def extend_leases(connection: Connection, held: Sequence[Run], seconds: float) -> set[str]:
    """Renews leases and returns the runs still held. With zero seconds, others may take them at once."""
    mine = tuple_(runs.c.id, runs.c.claims).in_([(run.id, run.claims) for run in held])
    query = update(runs).where(mine, _ACTIVE).values(lease_until=Now() + seconds).returning(runs.c.id)
    return set(connection.scalars(query))


def record_step(
    connection: Connection, run: Run, new: Sequence[Message], revised: Sequence[Message] = ()
) -> None:
    """Stores a worker's progress, or raises `LeaseLost` if the run has been taken from it."""
    lock_agent(connection, run.agent_id)
    if _FENCE.scalar(connection, {"run_id": run.id, "held": run.claims}) is None:
        raise LeaseLost
    _store(connection, run, new, revised)
    usage.add(connection, run.agent_id, usage.TURN, usage.counts_of(new))


def clear_earlier_exchanges(connection: Connection, run: Run) -> None:
    """Leaves only the run's own exchange in the context, or raises `LeaseLost`."""
    record_step(connection, run, [])
    current_exchange.clear_earlier(connection, run)


def end_run(
    connection: Connection,
    run: Run,
    ending: RunEnding,
    new: Sequence[Message],
    revised: Sequence[Message] = (),
) -> list[str]:
    """Stores a run's last messages and frees its conversation. Returns the passes and senders to wake."""
    now = time.time()
    first = _store(connection, run, new, revised)
    usage.add(connection, run.agent_id, usage.TURN, usage.counts_of(new, errors=bool(ending.error)))
    values = {"status": ending.status, "stop_reason": ending.stop_reason, "error": ending.error}
    end = {"run_id": run.id, "held": run.claims, "last_number": first + len(new) - 1, "completed_at": now}
    if not _UPDATE_HELD.run(connection, values | end):
        raise LeaseLost
    waiting_until = None if ending.wait_seconds is None else now + ending.wait_seconds
    update_conversation(connection, run.conversation_id, last_message_at=now, waiting_until=waiting_until)
    record_run_end(connection, run.agent_id, ending.stop_reason)
    names = [*triggered_by(Trigger.RUN_END), *ending.passes]
    if reflections.count_run(connection, run, ending.reflection_interval):
        names += triggered_by(Trigger.MESSAGE_COUNT)
    senders = queue_outcome(connection, run, ending.stop_reason, ending.error)
    return senders + tasks.queue(connection, run.agent_id, run.conversation_id, names, run.first_number)


def abort_run(connection: Connection, run: Run, ending: RunEnding, partial: Message | None) -> list[str]:
    """Ends a run at any point, and gives each open tool call an error as its result."""
    lock_agent(connection, run.agent_id)
    new = _close_calls(
        connection, run.conversation_id, f"No result: {ending.error or 'the run was cancelled'}."
    )
    if partial is not None and history.find_message(connection, partial.id) is None:
        new.append(partial)
    return end_run(connection, run, replace(ending, passes=_maybe_due()), new)


def cancel_run(connection: Connection, run: Run, partial: Message | None) -> list[str] | None:
    """Cancels a run and fences off its worker. Returns the passes to wake, or None if it had ended."""
    lock_agent(connection, run.agent_id)
    connection.execute(select(runs.c.id).where(runs.c.id == run.id).with_for_update())
    run = get_run(connection, run.id)
    return abort_run(connection, run, RunEnding("cancelled"), partial) if run.active else None


def deny_waiting_calls(
    connection: Connection, conversation: Conversation, reason: str
) -> tuple[str, list[str]] | None:
    """Denies the calls that wait. Returns their run and the passes to wake, or None if none wait."""
    lock_agent(connection, conversation.agent_id)
    current = get_conversation(connection, conversation.id)
    waiting = waiting_calls(connection, current)
    if waiting is None or current.waiting_until != conversation.waiting_until:
        return None
    call_answers.clear(connection, conversation.id)
    denials = _close_calls(connection, conversation.id, f"This call was denied: {reason}.")
    for denial in denials:
        denial.not_run = NOT_RUN_DENIED
    first = history.append(connection, conversation.agent_id, conversation.id, denials)
    update_conversation(connection, conversation.id, waiting_until=None)
    return waiting[0].run_id, tasks.queue(
        connection,
        conversation.agent_id,
        conversation.id,
        [*triggered_by(Trigger.RUN_END), *_maybe_due()],
        first,
    )


def _maybe_due() -> list[str]:
    """Every pass that may be due, for when no worker can say which are. Each then checks for itself."""
    return triggered_by(Trigger.EXCHANGE_END, Trigger.CONTEXT_FULL)


def _store(connection: Connection, run: Run, new: Sequence[Message], revised: Sequence[Message]) -> int:
    for message in new:
        message.run_id = run.id
    first = history.append(connection, run.agent_id, run.conversation_id, new)
    for message in revised:
        history.update_message(connection, message)
    return first


def _close_calls(connection: Connection, conversation_id: str, text: str) -> list[Message]:
    step = history.last_step(connection, conversation_id)
    return (
        [tool_result(step[0], call, text, failed=True) for call in unanswered_calls(step[0], step)]
        if step
        else []
    )


def _repeated_run(connection: Connection, conversation_id: str, inputs: Sequence[Message]) -> Run | None:
    otids = [message.otid for message in inputs if message.otid]
    if len(set(otids)) < len(otids):
        raise Invalid("two messages in the request have the same otid")
    earlier = [
        m for otid in otids if (m := history.find_by_otid(connection, conversation_id, otid)) is not None
    ]
    if not earlier:
        return None
    if len(earlier) < len(otids) or not earlier[-1].run_id:
        raise Conflict(f"the otid {earlier[0].otid} was already used; send only the messages that are new")
    return get_run(connection, earlier[-1].run_id)


def _answer_waiting_calls(
    connection: Connection, conversation: Conversation, inputs: Sequence[Message]
) -> list[Message]:
    approvals = [approval for m in inputs if m.role == ROLE_APPROVAL for approval in m.approvals]
    waiting = waiting_calls(connection, conversation)
    if waiting is None:
        if any(message.role == ROLE_APPROVAL for message in inputs):
            raise Invalid("No tool call is currently awaiting approval. Send a message instead.")
        return []
    reply, calls = waiting
    if not approvals:
        ids = ", ".join(call.id for call in calls)
        raise Conflict(f"The agent is waiting for approval of the tool calls {ids}. Answer them, or cancel.")
    check_answers(calls, approvals)
    call_answers.clear(connection, conversation.id)
    update_conversation(connection, conversation.id, waiting_until=None)
    return results_from_answers(reply, approvals)
