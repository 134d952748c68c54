"""Trying a reply again, and editing a message, so that memory stays true and nothing is doubled."""

from sqlalchemy import Connection

from souveraine.core import run_lifecycle
from souveraine.core.forgetting import Selection
from souveraine.domain.ids import derived_id, new_id
from souveraine.domain.messages import new_message
from souveraine.errors import Conflict, Invalid
from souveraine.store.agent.agents import lock_agent
from souveraine.store.conversation import forks, history, revisions, runs
from souveraine.store.conversation.conversations import Conversation
from souveraine.store.conversation.runs import Run, RunRequest
from souveraine.store.documents import attachments
from souveraine.v1.messages_pb2 import LEFT_OUT_WITHDRAWN, ROLE_USER, Message
from souveraine_gateway.schemas.attachments import is_marker
from souveraine_gateway.schemas.transcripts import MessageEdit
from souveraine_gateway.usecases.context import RequestContext
from souveraine_gateway.usecases.forgetting import forget
from souveraine_gateway.usecases.isolated_blocks import copy_blocks
from souveraine_gateway.usecases.standing import why_refused
from souveraine_gateway.usecases.turns import commit_run


async def regenerate(context: RequestContext, ended: Run) -> Run:
    """Withdraws the conversation's last reply, and starts a run that gives another."""
    run, _ = await commit_run(
        context,
        lambda connection: (
            run_lifecycle.answer_again(connection, context.settings, ended, _request(context)),
            True,
        ),
    )
    return run


async def edit_message(context: RequestContext, old: Message, edit: MessageEdit) -> Run:
    """Sends the message with another text. Its images and files come along.

    The last message is replaced, and what was learnt from its exchange is undone. Later exchanges build on
    any other, so that one stays, and the new message goes into a fork that ends before it.
    """
    if old.role != ROLE_USER:
        raise Invalid("only a user's message can be edited")
    agent, conversation = await context.conversation(old.conversation_id)
    store, new = context.gateway.store, _edited(old, edit)
    fork_id = derived_id("conv", old.id, edit.otid) if edit.otid else new_id("conv")
    if repeated := await store.read(_run_of, [conversation.id, fork_id], new.otid):
        return repeated
    if old.left_out == LEFT_OUT_WITHDRAWN:
        raise Conflict("This message has been edited or withdrawn already.")
    if refusal := await store.read(why_refused, context.settings, agent.id):
        raise Conflict(refusal[1])
    if not await store.read(_replaceable, old):
        isolated = conversation.isolated_blocks
        await copy_blocks(context, agent.with_isolated(isolated), fork_id, isolated)
        return await _send(context, conversation, old, new, fork_id=fork_id)
    await run_lifecycle.cancel_conversation(context.gateway, context.caller, conversation)
    if not (replaced := await store.read(_replaceable, old)):
        raise Conflict("The conversation has gone on meanwhile. Edit the message again.")
    await store.write(attachments.keep_for_sending, agent.id, new.attachments)
    await forget(context, agent, Selection(message_ids=replaced, retracted=True), erase=False)
    return await _send(context, conversation, old, new, replaced=replaced)


async def _send(
    context: RequestContext,
    source: Conversation,
    old: Message,
    new: Message,
    *,
    fork_id: str = "",
    replaced: list[str] | None = None,
) -> Run:
    def transaction(connection: Connection) -> tuple[Run, bool]:
        lock_agent(connection, source.agent_id)
        if repeated := _run_of(connection, [source.id, fork_id], new.otid):
            return repeated, False
        revisions.withdraw_messages(connection, replaced or [])
        place = forks.fork(connection, source, old.number - 1, fork_id=fork_id) if fork_id else source
        return run_lifecycle.start_run(connection, context.settings, place, [new], _request(context))

    run, _ = await commit_run(context, transaction)
    return run


def _request(context: RequestContext) -> RunRequest:
    return context.within_limits(RunRequest(client_data={"background": True}))


def _edited(old: Message, edit: MessageEdit) -> Message:
    new = new_message(ROLE_USER, edit.text if edit.text.strip() else "")
    new.content.extend(
        part for part in old.content if part.HasField("image_url") or (old.attachments and is_marker(part))
    )
    if not new.content:
        raise Invalid("the message would be empty")
    new.attachments.extend(old.attachments)
    new.name, new.sender_id, new.otid = old.name, old.sender_id, edit.otid or ""
    return new


def _replaceable(connection: Connection, message: Message) -> list[str]:
    """The ids of the message's exchange, if it is the last."""
    exchange = revisions.last_exchange(connection, message.conversation_id)
    return [each.id for each in exchange] if exchange and exchange[0].id == message.id else []


def _run_of(connection: Connection, conversation_ids: list[str], otid: str) -> Run | None:
    found = (history.find_by_otid(connection, each, otid) for each in conversation_ids if otid)
    sent = next((message for message in found if message is not None and message.run_id), None)
    return None if sent is None else runs.get_run(connection, sent.run_id)
