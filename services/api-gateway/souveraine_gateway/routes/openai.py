"""OpenAI's models and chat completions."""

import asyncio

from fastapi import Response
from sqlalchemy import Connection

from souveraine.domain.text import clip
from souveraine.errors import Invalid, NotFound
from souveraine.runtime.logs import set_log_fields
from souveraine.store.agent import agents
from souveraine.store.agent.agents import Agent, AgentFilter
from souveraine.store.conversation.conversations import Conversation
from souveraine.store.conversation.runs import RunRequest
from souveraine.store.db.paging import Page
from souveraine_gateway.context import Gateway, Visiting, new_router
from souveraine_gateway.openai import open_webui
from souveraine_gateway.openai.bodies import ChatBody, ChatMessage, ChatPart, StreamOptions
from souveraine_gateway.openai.client_tasks import answer_task
from souveraine_gateway.openai.placing import Placement
from souveraine_gateway.openai.responses import Chunks, completion
from souveraine_gateway.openai.transcript import links_of
from souveraine_gateway.streaming.follower import Follower
from souveraine_gateway.streaming.responses import event_stream
from souveraine_gateway.wire.common import Json

router = new_router("openai", prefix="")

MAX_MODELS = 10_000
_RETRIEVED_SHARE = 3


@router.get("/openai/v1/models")
async def list_agents_as_models(visit: Visiting) -> Json:
    page = Page(MAX_MODELS, descending=True)
    found = await visit.gateway.store.read(
        agents.list_agents, visit.caller.user_id, AgentFilter(), "created_at", page
    )
    return {"object": "list", "data": [_model_json(agent) for agent in found]}


@router.get("/openai/v1/models/{model:path}")
async def retrieve_agent_as_model(visit: Visiting, model: str) -> Json:
    return _model_json(await visit.gateway.store.read(_agent_for, visit.caller.user_id, model))


@router.post("/openai/v1/chat/completions")
@router.post("/v1/chat/completions")
async def create_chat_completion(visit: Visiting, body: ChatBody) -> Response:
    """The run does not depend on the connection, so that a retry can attach to it."""
    gateway = visit.gateway
    agent = await gateway.store.peek(_agent_for, visit.caller.user_id, body.model)
    if open_webui.is_task(body):
        return await answer_task(gateway, agent, body)
    if retrieved := open_webui.take_retrieved_text(body):
        body.messages.append(await _as_instruction(gateway, agent, retrieved))
    links = await asyncio.to_thread(links_of, agent.id, body.user, body.messages)
    # OpenAI's SDKs count their own retries in this header.
    retries = visit.request.headers.get("x-stainless-retry-count")
    is_retry = None if retries is None else retries != "0"
    request = body.run_request()
    request.has_retrieved_text = bool(retrieved)
    placement = Placement(gateway.settings, agent.id, links, request, is_retry)
    listener = await gateway.hub.listen(agent.id)
    run, is_new = await gateway.store.write(placement.begin)
    set_log_fields(run_id=run.id)
    if is_new:
        await gateway.bus.request_run(run.id)
        gateway.hub.announce_news(agent.id)
        await gateway.bus.wake(agent.id, sorted(placement.passes))
    batches = Follower(gateway, run, listener).batches(catch_up=not is_new)
    if body.stream:
        chunks = Chunks(run, body.model, body.stream_options or StreamOptions())
        response = event_stream(gateway, chunks.of(batches), pings=False, run_id=run.id)
    else:
        response = await completion(run, body.model, batches)
    response.headers["X-Souveraine-Conversation"] = run.conversation_id
    return response


async def _as_instruction(gateway: Gateway, agent: Agent, retrieved: str) -> ChatMessage:
    """Cut to fit, or a long document would crowd out the agent's blocks."""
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


def _model_json(agent: Agent) -> Json:
    created = int(agent.created_at)
    return {
        "id": agent.id,
        "object": "model",
        "created": created,
        "owned_by": "souveraine",
        "name": agent.name,
    }
