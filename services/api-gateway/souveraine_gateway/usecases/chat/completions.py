"""Answering a chat request: an agent stands for the model, and the client sends the whole transcript."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import replace

from sqlalchemy import Connection

from souveraine.domain.text import clip
from souveraine.errors import Invalid, NotFound
from souveraine.store.account.users import Caller
from souveraine.store.agent import agents
from souveraine.store.agent.agents import Agent, AgentFilter
from souveraine.store.conversation.conversations import Conversation
from souveraine.store.conversation.runs import RunRequest
from souveraine.store.db.paging import Page
from souveraine.v1.bifrost_pb2 import Completion
from souveraine.v1.events_pb2 import Frame
from souveraine.v1.messages_pb2 import Message
from souveraine_gateway.schemas.openai import ChatBody, ChatMessage, ChatPart
from souveraine_gateway.usecases.attachments import attach_files
from souveraine_gateway.usecases.chat import matching, open_webui
from souveraine_gateway.usecases.chat.client_tasks import answer_task
from souveraine_gateway.usecases.chat.placement import FiringUnderWay, Placement
from souveraine_gateway.usecases.chat.transcript import links_of
from souveraine_gateway.usecases.context import Gateway, RequestContext
from souveraine_gateway.usecases.turns import RunStream, start_and_follow

MAX_MODELS = 10_000

_RETRIEVED_SHARE = 3
_FIRING_POLL_SECONDS = 0.25


async def list_model_agents(context: RequestContext) -> list[Agent]:
    """The caller's agents, newest first."""
    page = Page(MAX_MODELS, descending=True)
    return await context.gateway.store.read(
        agents.list_agents,
        context.caller.user_id,
        AgentFilter(id=context.caller.agent_id),
        "created_at",
        page,
    )


async def find_model_agent(context: RequestContext, model: str) -> Agent:
    """The agent whose id or name is `model`."""
    return await context.gateway.store.read_small(_agent_for, context.caller, model)


async def complete_chat(
    context: RequestContext, body: ChatBody, *, is_retry: bool | None
) -> RunStream | Completion:
    """Stores what is new in the transcript, and follows its run.

    A client's own task, such as a title, makes no run and gives the model's finished answer. `is_retry` is
    None if the client does not say.
    """
    gateway, agent = context.gateway, await find_model_agent(context, body.model)
    if not body.chosen_tools() and open_webui.is_task(body):
        return await answer_task(gateway, agent, body)
    if retrieved := open_webui.take_retrieved_text(body):
        body.messages.append(await _as_instruction(gateway, agent, retrieved))
    links = await asyncio.to_thread(links_of, agent.id, body.user, body.messages)
    if any(message.files for message in body.messages):
        *earlier, last = (message for message in body.messages if not message.instructs)
        await attach_files(context, agent.id, last.files, [file for each in earlier for file in each.files])
    request = context.within_limits(body.run_request())
    request.has_retrieved_text = bool(retrieved)
    placement = Placement(gateway.settings, agent.id, links, request, is_retry)
    stream = await _start_after_firings(context, placement)
    await gateway.bus.wake(agent.id, sorted(placement.passes))
    if stream.run.request.brought_along:
        unseen = await gateway.store.read(matching.brought_along, stream.run)
        return replace(stream, batches=_preceded_by(unseen, stream.batches))
    return stream


async def _start_after_firings(context: RequestContext, placement: Placement) -> RunStream:
    """Waits for a schedule's turn in the conversation to end, for as long as that is given."""
    deadline = time.monotonic() + context.settings.schedules.patience_seconds
    while True:
        placement.may_wait = time.monotonic() < deadline
        try:
            return await start_and_follow(context, placement.agent_id, placement.begin)
        except FiringUnderWay:
            await asyncio.sleep(_FIRING_POLL_SECONDS)


async def _preceded_by(
    replies: list[Message], batches: AsyncIterator[list[Frame]]
) -> AsyncIterator[list[Frame]]:
    """The replies go with the first batch, as earlier steps of the run."""
    first = [Frame(stored=reply) for reply in replies]
    async for batch in batches:
        yield first + batch
        first = []


async def _as_instruction(gateway: Gateway, agent: Agent, retrieved: str) -> ChatMessage:
    """Retrieved text as a system message, cut short so that it cannot crowd out the agent's blocks."""
    window = await gateway.prompt_builder.window(agent, Conversation("", agent.id), RunRequest())
    text = clip(retrieved, window // _RETRIEVED_SHARE)
    return ChatMessage(role="system", content=[ChatPart(type="text", text=text)])


def _agent_for(connection: Connection, caller: Caller, model: str) -> Agent:
    if caller.reaches(model):
        with suppress(NotFound):
            return agents.get_agent(connection, model, caller.user_id)
    wanted = AgentFilter(name=model, id=caller.agent_id)
    named = agents.list_agents(connection, caller.user_id, wanted, "created_at", Page(2))
    if not named:
        raise NotFound(f"model: no agent has the id or name {model!r}")
    if len(named) > 1:
        raise Invalid(f"model: several agents are named {model!r}; use an id")
    return named[0]
