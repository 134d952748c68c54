"""Sending messages to an agent, and following the run that answers them."""

from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass

from sqlalchemy import Connection

from souveraine.core.run_lifecycle import start_run
from souveraine.errors import Invalid
from souveraine.runtime.logs import set_log_fields
from souveraine.settings.flags import Bandwidth
from souveraine.store import turns
from souveraine.store.agent.agents import Agent, lock_agent
from souveraine.store.background import notices
from souveraine.store.conversation import conversations
from souveraine.store.conversation.conversations import Conversation
from souveraine.store.conversation.runs import Run, RunRequest
from souveraine.v1.events_pb2 import Frame
from souveraine.v1.messages_pb2 import Message
from souveraine_gateway.schemas.inputs import ApprovalInput, MessageInput, StreamOptions
from souveraine_gateway.schemas.notices import allowed_bandwidth
from souveraine_gateway.streams.follower import RunFollower
from souveraine_gateway.streams.notices import missed_notices, with_notices
from souveraine_gateway.usecases.attachments import attach_files
from souveraine_gateway.usecases.callbacks import check_callback_url
from souveraine_gateway.usecases.context import RequestContext

StartRun = Callable[[Connection], tuple[Run, bool]]
"""A transaction that stores a run or finds it stored. It returns the run, and whether it is new."""


@dataclass(frozen=True)
class RunStream:
    """A run and its frames, for an encoder. The run goes on whether or not the frames are read."""

    run: Run
    options: StreamOptions
    batches: AsyncIterator[list[Frame]]
    """The last frame of the last batch is the run's end."""


async def send_message(
    context: RequestContext,
    conversation: Conversation,
    inputs: Sequence[MessageInput | ApprovalInput],
    request: RunRequest,
    options: StreamOptions,
) -> RunStream:
    """Starts a run and follows it. Notices that `options.bandwidth` shows come among its frames."""
    await _attach_files(context, conversation, inputs)
    start = start_transaction(context, conversation, inputs, request, options)
    stream = await start_and_follow(context, conversation.agent_id, start)
    # A repeated otid finds an earlier run, whose options hold in all but this.
    stream.options.bandwidth = options.bandwidth
    return _with_notices(context, stream)


async def queue_message(
    context: RequestContext,
    conversation: Conversation,
    inputs: Sequence[MessageInput | ApprovalInput],
    request: RunRequest,
    options: StreamOptions,
) -> Run:
    """Starts a run without following it."""
    await check_callback_url(context, request.callback_url)
    await _attach_files(context, conversation, inputs)
    run, _ = await commit_run(context, start_transaction(context, conversation, inputs, request, options))
    return run


async def attach_to_run(
    context: RequestContext, run: Run, bandwidth: Bandwidth | None = None, starting_after: int = 0
) -> RunStream:
    """Replays a run from its first frame, and follows it. `starting_after` is the last `seq_id` seen."""
    set_log_fields(run_id=run.id)
    options = StreamOptions.model_validate(run.request.client_data)
    options.bandwidth = allowed_bandwidth(context.settings, bandwidth or options.bandwidth)
    listener = await context.gateway.hub.listen(run.agent_id)
    follower = RunFollower(context.gateway, run, listener, seen=starting_after)
    return _with_notices(context, RunStream(run, options, follower.batches(catch_up=True)), starting_after)


async def start_and_follow(context: RequestContext, agent_id: str, start: StartRun) -> RunStream:
    """Listens before the run starts, so that its first frames need not be fetched from JetStream."""
    listener = await context.gateway.hub.listen(agent_id)
    run, is_new = await commit_run(context, start)
    batches = RunFollower(context.gateway, run, listener).batches(catch_up=not is_new)
    return RunStream(run, StreamOptions.model_validate(run.request.client_data), batches)


async def commit_run(context: RequestContext, start: StartRun) -> tuple[Run, bool]:
    """Commits the transaction. For a new run, it then wakes a worker and the agent's watchers."""
    run, is_new = await context.gateway.store.write(start)
    set_log_fields(run_id=run.id)
    if is_new:
        await announce_run(context, run)
    return run, is_new


async def announce_run(context: RequestContext, run: Run) -> None:
    await context.gateway.bus.request_run(run.id)
    context.gateway.hub.announce_news(run.agent_id)


def agent_bandwidth(context: RequestContext, agent: Agent, asked: Bandwidth | None = None) -> Bandwidth:
    """The bandwidth that was asked for, or else the agent's."""
    return allowed_bandwidth(context.settings, asked or agent.flags(context.settings).sensorium_bandwidth)


async def addressed_conversation(
    context: RequestContext, agent_id: str, inputs: Sequence[MessageInput | ApprovalInput]
) -> tuple[Agent, Conversation]:
    """Where inputs sent to an agent go: its default conversation, unless they answer calls in another."""
    agent, conversation = await context.conversation("default", agent_id)
    if answer := next((item for item in inputs if isinstance(item, ApprovalInput)), None):
        waiting = await context.gateway.store.read(_conversation_answered, agent_id, answer)
        return agent, waiting or conversation
    return agent, conversation


async def _attach_files(
    context: RequestContext, conversation: Conversation, inputs: Sequence[MessageInput | ApprovalInput]
) -> None:
    if files := [file for item in inputs if isinstance(item, MessageInput) for file in item.files]:
        context.require_writer()
        await attach_files(context, conversation.agent_id, files)


def _with_notices(context: RequestContext, stream: RunStream, seen: int = 0) -> RunStream:
    batches = with_notices(
        context.gateway, context.gateway.hub, stream.run, stream.options, stream.batches, seen
    )
    return RunStream(stream.run, stream.options, batches)


def start_transaction(
    context: RequestContext,
    conversation: Conversation,
    inputs: Sequence[MessageInput | ApprovalInput],
    request: RunRequest,
    options: StreamOptions,
) -> StartRun:
    """The run is stored with its options, and takes on the missed notices that they show."""
    if not inputs:
        raise Invalid("send `messages` or `input`")
    agent_id, options = conversation.agent_id, options.model_copy()
    request = context.within_limits(request)

    def transaction(connection: Connection) -> tuple[Run, bool]:
        messages = [_stored_message(connection, conversation, item) for item in inputs]
        if missed_notices(connection, agent_id, conversation.id, options):
            # Again under the lock, or two sends could take the same notice.
            lock_agent(connection, agent_id)
            options.missed = tuple(
                n.number for n in missed_notices(connection, agent_id, conversation.id, options)
            )
        stored = request.model_copy(update={"client_data": options.model_dump(mode="json")})
        run, is_new = start_run(connection, context.settings, conversation, messages, stored, context.caller)
        if is_new and options.missed:
            notices.mark_carried(connection, agent_id, options.missed)
        return run, is_new

    return transaction


def _conversation_answered(
    connection: Connection, agent_id: str, answer: ApprovalInput
) -> Conversation | None:
    named = {answer.approval_request_id, *(item.tool_call_id for item in answer.answers)}
    for conversation in conversations.waiting_conversations(connection, agent_id):
        waiting = turns.waiting_calls(connection, conversation)
        if waiting and named & {waiting[0].id, *(call.id for call in waiting[1])}:
            return conversation
    return None


def _stored_message(
    connection: Connection, conversation: Conversation, item: MessageInput | ApprovalInput
) -> Message:
    if isinstance(item, MessageInput):
        return item.message(with_files=True)
    if item.answers:
        return item.message(())
    waiting = turns.waiting_calls(connection, conversations.get_conversation(connection, conversation.id))
    if waiting and item.approval_request_id in (None, waiting[0].id):
        return item.message([call.id for call in waiting[1]])
    return item.message([item.approval_request_id or ""])
