"""Answering a chat request: an agent stands for the model, and the client sends the whole transcript."""

import asyncio

from sqlalchemy import Connection

from souveraine.domain.text import clip
from souveraine.errors import Invalid, NotFound
from souveraine.store.agent import agents
from souveraine.store.agent.agents import Agent, AgentFilter
from souveraine.store.conversation.conversations import Conversation
from souveraine.store.conversation.runs import RunRequest
from souveraine.store.db.paging import Page
from souveraine.v1.bifrost_pb2 import Completion
from souveraine_gateway.schemas.openai import ChatBody, ChatMessage, ChatPart
from souveraine_gateway.usecases.chat import open_webui
from souveraine_gateway.usecases.chat.client_tasks import answer_task
from souveraine_gateway.usecases.chat.placement import Placement
from souveraine_gateway.usecases.chat.transcript import links_of
from souveraine_gateway.usecases.context import Gateway, RequestContext
from souveraine_gateway.usecases.turns import RunStream, start_and_follow

MAX_MODELS = 10_000

_RETRIEVED_SHARE = 3


async def list_model_agents(context: RequestContext) -> list[Agent]:
    """The caller's agents, newest first."""
    page = Page(MAX_MODELS, descending=True)
    return await context.gateway.store.read(
        agents.list_agents, context.caller.user_id, AgentFilter(), "created_at", page
    )


async def find_model_agent(context: RequestContext, model: str) -> Agent:
    """The agent whose id or name is `model`."""
    return await context.gateway.store.read_small(_agent_for, context.caller.user_id, model)


async def complete_chat(
    context: RequestContext, body: ChatBody, *, is_retry: bool | None
) -> RunStream | Completion:
    """Stores what is new in the transcript, and follows its run.

    A client's own task, such as a title, makes no run and gives the model's finished answer. `is_retry` is
    None if the client does not say.
    """
    gateway, agent = context.gateway, await find_model_agent(context, body.model)
    if open_webui.is_task(body):
        return await answer_task(gateway, agent, body)
    if retrieved := open_webui.take_retrieved_text(body):
        body.messages.append(await _as_instruction(gateway, agent, retrieved))
    links = await asyncio.to_thread(links_of, agent.id, body.user, body.messages)
    request = body.run_request()
    request.has_retrieved_text = bool(retrieved)
    placement = Placement(gateway.settings, agent.id, links, request, is_retry)
    stream = await start_and_follow(context, agent.id, placement.begin)
    await gateway.bus.wake(agent.id, sorted(placement.passes))
    return stream


async def _as_instruction(gateway: Gateway, agent: Agent, retrieved: str) -> ChatMessage:
    """Retrieved text as a system message, cut short so that it cannot crowd out the agent's blocks."""
    window = await gateway.prompt_builder.window(agent, Conversation("", agent.id), RunRequest())
    text = clip(retrieved, window // _RETRIEVED_SHARE)
    return ChatMessage(role="system", content=[ChatPart(type="text", text=text)])


def _agent_for(connection: Connection, user_id: str, model: str) -> Agent:
    try:
        return agents.get_agent(connection, model, user_id)
    except NotFound:
        named = agents.list_agents(connection, user_id, AgentFilter(name=model), "created_at", Page(2))
    if not named:
        raise NotFound(f"model: no agent has the id or name {model!r}")
    if len(named) > 1:
        raise Invalid(f"model: several agents are named {model!r}; use an id")
    return named[0]
