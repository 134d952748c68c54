"""Starting a turn, and attaching to one."""

from fastapi import Response
from sqlalchemy import Connection

from souveraine.core.runs import start_run
from souveraine.errors import Invalid
from souveraine.runtime.logs import set_log_fields
from souveraine.settings.flags import Bandwidth
from souveraine.store import turns
from souveraine.store.agent.agents import Agent, lock_agent
from souveraine.store.background import notices
from souveraine.store.conversation import conversations
from souveraine.store.conversation.conversations import Conversation
from souveraine.store.conversation.runs import Run
from souveraine.v1.messages_pb2 import Message
from souveraine_gateway.context import Visit
from souveraine_gateway.streaming.background import missed_notices, with_notices
from souveraine_gateway.streaming.follower import FROM_STORE, Follower
from souveraine_gateway.streaming.responses import run_result, run_stream
from souveraine_gateway.wire.inputs import ApprovalInput, MessageInput, ResumeBody, SendBody, Showing
from souveraine_gateway.wire.notices import bandwidth_for


async def send(
    visit: Visit, agent: Agent, conversation: Conversation, body: SendBody, *, streaming: bool
) -> Response:
    """The run does not depend on the connection: a client that goes away can come back to it."""
    gateway, settings = visit.gateway, visit.gateway.settings
    bandwidth = bandwidth_for(settings, visit.request.headers, agent.flags(settings).sensorium_bandwidth)
    if not (streaming or body.await_consciousness):
        bandwidth = "minimal"
    listener = await gateway.hub.listen(conversation.agent_id)
    run, is_new = await start(visit, conversation, body, bandwidth)
    view = Showing.model_validate(run.request.client_data | {"bandwidth": bandwidth})
    batches = with_notices(gateway, run, view, Follower(gateway, run, listener).batches(catch_up=not is_new))
    if streaming:
        return run_stream(gateway, run, batches, view, pings=bool(body.include_pings))
    return await run_result(run, batches, view)


async def start(
    visit: Visit, conversation: Conversation, body: SendBody, bandwidth: Bandwidth = "minimal"
) -> tuple[Run, bool]:
    """The run takes on the missed notices that the bandwidth shows."""
    gateway, inputs, agent_id = visit.gateway, body.inputs(), conversation.agent_id
    if not inputs:
        raise Invalid("send `messages` or `input`")
    view = body.showing(bandwidth)

    def transaction(connection: Connection) -> tuple[Run, bool]:
        messages = [_message(connection, conversation, item) for item in inputs]
        if missed_notices(connection, agent_id, conversation.id, view):
            # Again under the lock, or two sends could take the same notice.
            lock_agent(connection, agent_id)
            view.missed = tuple(n.number for n in missed_notices(connection, agent_id, conversation.id, view))
        run, is_new = start_run(
            connection, gateway.settings, conversation, messages, body.run_request(view), visit.caller
        )
        if is_new and view.missed:
            notices.mark_carried(connection, agent_id, view.missed)
        return run, is_new

    run, is_new = await gateway.store.write(transaction)
    set_log_fields(run_id=run.id)
    if is_new:
        await gateway.bus.request_run(run.id)
        gateway.hub.announce_news(agent_id)
    return run, is_new


async def attach(visit: Visit, run: Run, body: ResumeBody) -> Response:
    set_log_fields(run_id=run.id)
    gateway, seen = visit.gateway, body.starting_after or 0
    view = Showing.model_validate(run.request.client_data)
    view.bandwidth = bandwidth_for(gateway.settings, visit.request.headers, view.bandwidth)
    follower = Follower(gateway, run, await gateway.hub.listen(run.agent_id), frames_lost=seen >= FROM_STORE)
    batches = with_notices(gateway, run, view, follower.batches(catch_up=True), seen)
    return run_stream(gateway, run, batches, view, pings=bool(body.include_pings), starting_after=seen)


async def addressed(visit: Visit, agent_id: str, body: SendBody) -> tuple[Agent, Conversation]:
    """The default conversation, unless the body answers calls that wait in another."""
    agent, conversation = await visit.conversation("default", agent_id)
    if answer := next((item for item in body.messages or () if isinstance(item, ApprovalInput)), None):
        return agent, await visit.gateway.store.read(_answered, agent_id, answer) or conversation
    return agent, conversation


def _answered(connection: Connection, agent_id: str, answer: ApprovalInput) -> Conversation | None:
    named = {answer.approval_request_id, *(item.tool_call_id for item in answer.answers)}
    for conversation in conversations.waiting_conversations(connection, agent_id):
        waiting = turns.waiting_calls(connection, conversation)
        if waiting and named & {waiting[0].id, *(call.id for call in waiting[1])}:
            return conversation
    return None


def _message(
    connection: Connection, conversation: Conversation, item: MessageInput | ApprovalInput
) -> Message:
    if isinstance(item, MessageInput):
        return item.message()
    if item.answers:
        return item.message(())
    waiting = turns.waiting_calls(connection, conversations.get_conversation(connection, conversation.id))
    if waiting and item.approval_request_id in (None, waiting[0].id):
        return item.message([call.id for call in waiting[1]])
    return item.message([item.approval_request_id or ""])
