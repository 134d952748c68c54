"""Sending to a conversation that may be busy. The queue is in the store, so any gateway moves it on."""

import time
from collections.abc import Sequence
from contextlib import suppress

from sqlalchemy import Connection

from souveraine.core.run_lifecycle import start_run
from souveraine.errors import Conflict, Forbidden, Invalid, NotFound, OverLimit, TooLarge, Unavailable
from souveraine.runtime.service import run_periodically
from souveraine.settings import Settings
from souveraine.store.agent.agents import lock_agent
from souveraine.store.conversation import history, queued_messages, runs
from souveraine.store.conversation.conversations import Conversation, get_conversation
from souveraine.store.conversation.queued_messages import QueuedMessage
from souveraine.store.conversation.runs import Run, RunRequest
from souveraine_gateway.schemas.inputs import MessageInput
from souveraine_gateway.usecases.attachments import attach_files
from souveraine_gateway.usecases.context import Gateway, RequestContext
from souveraine_gateway.usecases.turns import announce_run

MAX_QUEUED = 100
MAX_QUEUED_CHARACTERS = 16 << 20
_SWEEP_SECONDS = 2


async def send_or_queue(
    context: RequestContext,
    conversation: Conversation,
    message_id: str,
    inputs: Sequence[MessageInput],
    request: RunRequest,
) -> tuple[Run | None, bool]:
    """Returns the message's run, or None if it is queued, and whether that run is new.

    The first input needs an otid, by which a repeat is known.
    """
    request = context.within_limits(request)
    if files := [file for item in inputs for file in item.files]:
        await attach_files(context, conversation.agent_id, files)
    waiting = QueuedMessage(
        conversation.id,
        message_id,
        [_without_files(item).model_dump(mode="json", exclude_none=True) for item in inputs],
        request.model_dump(mode="json", exclude_defaults=True),
        time.time(),
    )
    messages = [item.message(with_files=True) for item in inputs]
    for stored, message in zip(waiting.inputs, messages, strict=True):
        stored["attachments"] = list(message.attachments)

    def transaction(connection: Connection) -> tuple[Run | None, bool]:
        lock_agent(connection, conversation.agent_id)
        queue = queued_messages.queue_of(connection, conversation.id)
        if same := next((one for one in queue if one.id == message_id), None):
            if not same.refusal:
                return None, False
            queued_messages.remove(connection, conversation.agent_id, conversation.id, message_id)
            queue.remove(same)
        is_repeat = history.find_by_otid(connection, conversation.id, messages[0].otid) is not None
        if is_repeat or (_is_free(connection, conversation.id) and all(one.refusal for one in queue)):
            return start_run(connection, context.settings, conversation, messages, request)
        _check_room([*queue, waiting])
        queued_messages.add(connection, conversation.agent_id, waiting)
        return None, False

    run, is_new = await context.gateway.store.write(transaction)
    if run and is_new:
        await announce_run(context, run)
    else:
        context.gateway.hub.announce_news(conversation.agent_id)
    return run, is_new


async def remove_queued(context: RequestContext, conversation: Conversation, message_id: str) -> None:
    store = context.gateway.store
    if not await store.write(queued_messages.remove, conversation.agent_id, conversation.id, message_id):
        raise NotFound("This message is not in the queue. It may have started.")
    context.gateway.hub.announce_news(conversation.agent_id)


async def start_next(gateway: Gateway, conversation_id: str) -> None:
    """Starts the run of the first queued message, if the conversation is free."""
    if run := await gateway.store.write(_start_next, gateway.settings, conversation_id):
        await gateway.bus.request_run(run.id)


async def move_queues(gateway: Gateway) -> None:
    """For the queues that no client watches."""

    async def sweep() -> None:
        with suppress(Unavailable):
            for conversation_id in await gateway.store.read_small(queued_messages.free_conversations):
                with suppress(NotFound):
                    await start_next(gateway, conversation_id)

    await run_periodically(_SWEEP_SECONDS, sweep)


def _without_files(item: MessageInput) -> MessageInput:
    """The files have been stored, so the queue holds only the text that names them."""
    content = [
        part.model_copy(update={"type": "text", "text": part.file.marker().text, "file": None})
        if part.file
        else part
        for part in item.content
    ]
    return item.model_copy(update={"content": content})


def _check_room(queue: Sequence[QueuedMessage]) -> None:
    if len(queue) > MAX_QUEUED:
        raise OverLimit(f"a conversation's queue holds at most {MAX_QUEUED} messages")
    if sum(len(str([one.inputs, one.request])) for one in queue) > MAX_QUEUED_CHARACTERS:
        raise TooLarge(f"a conversation's queue holds at most {MAX_QUEUED_CHARACTERS >> 20} MiB")


def _is_free(connection: Connection, conversation_id: str) -> bool:
    waiting_until = get_conversation(connection, conversation_id).waiting_until
    return waiting_until is None and runs.active_run(connection, conversation_id) is None


def _start_next(connection: Connection, settings: Settings, conversation_id: str) -> Run | None:
    conversation = get_conversation(connection, conversation_id)
    lock_agent(connection, conversation.agent_id)
    if not _is_free(connection, conversation_id):
        return None
    for queued in queued_messages.queue_of(connection, conversation_id):
        if queued.refusal:
            continue
        try:
            with connection.begin_nested():
                messages = [MessageInput.model_validate(item).message() for item in queued.inputs]
                for stored, message in zip(queued.inputs, messages, strict=True):
                    message.attachments.extend(stored["attachments"])
                request = RunRequest.model_validate(queued.request)
                run, is_new = start_run(connection, settings, conversation, messages, request)
        except (Conflict, Forbidden, Invalid, OverLimit) as error:
            queued_messages.refuse(connection, conversation.agent_id, queued, str(error))
            continue
        queued_messages.remove(connection, conversation.agent_id, conversation_id, queued.id)
        if is_new:
            return run
    return None
