"""Starting a turn, and attaching to one."""

from fastapi import Response
from sqlalchemy import Connection

from souveraine.enforcement.caps import check_caps
from souveraine.enforcement.replies import screen_results
from souveraine.errors import Invalid
from souveraine.store import conversations, turns
from souveraine.store.conversations import Conversation
from souveraine.store.runs import Run
from souveraine.v1.messages_pb2 import Message
from souveraine_gateway.context import Gateway
from souveraine_gateway.streaming.follower import FROM_STORE, Follower
from souveraine_gateway.streaming.responses import run_result, run_stream
from souveraine_gateway.wire.inputs import ApprovalInput, MessageInput, ResumeBody, SendBody


async def send(gateway: Gateway, conversation: Conversation, body: SendBody, *, streaming: bool) -> Response:
    """The run does not depend on the connection: a client that goes away can come back to it."""
    listener = await gateway.hub.listen(conversation.agent_id)
    run, is_new = await start(gateway, conversation, body)
    batches = Follower(gateway, run, listener).batches(catch_up=not is_new)
    if streaming:
        return run_stream(gateway, run, batches, pings=bool(body.include_pings))
    return await run_result(run, batches, body)


async def start(gateway: Gateway, conversation: Conversation, body: SendBody) -> tuple[Run, bool]:
    inputs = body.inputs()
    if not inputs:
        raise Invalid("send `messages` or `input`")
    request = body.run_request()

    def transaction(connection: Connection) -> tuple[Run, bool]:
        messages = [_message(connection, conversation, item) for item in inputs]
        screen_results(connection, gateway.settings, conversation, messages)
        run, is_new = turns.start_run(connection, conversation, messages, request)
        if is_new:
            check_caps(connection, gateway.settings, conversation.agent_id)
        return run, is_new

    run, is_new = await gateway.store.write(transaction)
    if is_new:
        await gateway.bus.request_run(run.id)
    return run, is_new


async def attach(gateway: Gateway, run: Run, body: ResumeBody) -> Response:
    seen = body.starting_after or 0
    follower = Follower(gateway, run, await gateway.hub.listen(run.agent_id), frames_lost=seen >= FROM_STORE)
    batches = follower.batches(catch_up=True)
    return run_stream(gateway, run, batches, pings=bool(body.include_pings), starting_after=seen)


def conversation_answered(
    connection: Connection, agent_id: str, answer: ApprovalInput
) -> Conversation | None:
    """For clients that approve through the agent and name no conversation."""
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
