"""Routes that send a message, attach to a turn and cancel one."""

from fastapi import Request, Response

from souveraine.store.agent.agents import Agent
from souveraine.store.conversation.conversations import Conversation
from souveraine_gateway.api.letta.responses import resumed_stream, run_result, run_stream
from souveraine_gateway.http.dependencies import Context, OwnedAgent, requested_bandwidth
from souveraine_gateway.http.routing import new_router
from souveraine_gateway.schemas.inputs import AttachBody, SendBody
from souveraine_gateway.schemas.runs import CancelBody
from souveraine_gateway.usecases import runs, turns
from souveraine_gateway.usecases.context import RequestContext

router = new_router("turns")


@router.post("/conversations/{conversation_id}/messages")
async def send_to_conversation(
    context: Context, request: Request, conversation_id: str, body: SendBody
) -> Response:
    agent_id = body.agent_id or request.query_params.get("agent_id")
    agent, conversation = await context.conversation(conversation_id, agent_id)
    return await _send(context, request, agent, conversation, body, streaming=body.streaming is not False)


@router.post("/agents/{agent_id}/messages")
async def send_to_agent(context: Context, request: Request, agent_id: str, body: SendBody) -> Response:
    agent, conversation = await turns.addressed_conversation(context, agent_id, body.messages or ())
    return await _send(context, request, agent, conversation, body, streaming=bool(body.streaming))


@router.post("/agents/{agent_id}/messages/stream")
async def stream_to_agent(context: Context, request: Request, agent_id: str, body: SendBody) -> Response:
    return await send_to_agent(context, request, agent_id, body.model_copy(update={"streaming": True}))


@router.post("/conversations/{conversation_id}/stream")
async def attach_to_conversation(
    context: Context, request: Request, conversation_id: str, body: AttachBody | None = None
) -> Response:
    """Attaches to a run. A body with `messages` or `input` is a send."""
    body = body or AttachBody()
    agent, conversation = await context.conversation(conversation_id, body.agent_id)
    if body.inputs():
        return await _send(context, request, agent, conversation, body, streaming=True)
    run = await runs.find_run(context, conversation, body.run_id, body.otid)
    return await resumed_stream(context, request, run, body)


@router.post("/conversations/{conversation_id}/cancel")
async def cancel_conversation(
    context: Context, conversation_id: str, agent_id: str | None = None
) -> dict[str, str]:
    _, conversation = await context.conversation(conversation_id, agent_id)
    return await runs.cancel_conversation(context, conversation)


@router.post("/agents/{agent_id}/messages/cancel")
async def cancel_agent(context: Context, agent: OwnedAgent, body: CancelBody | None = None) -> dict[str, str]:
    """Cancels the named runs, or all that the agent has under way in any conversation."""
    return await runs.cancel_agent(context, agent, (body.run_ids if body else None) or [])


async def _send(
    context: RequestContext,
    request: Request,
    agent: Agent,
    conversation: Conversation,
    body: SendBody,
    *,
    streaming: bool,
) -> Response:
    bandwidth = turns.agent_bandwidth(context, agent, requested_bandwidth(request))
    options = body.stream_options(bandwidth if streaming or body.await_consciousness else "minimal")
    stream = await turns.send_message(context, conversation, body.inputs(), body.run_request(), options)
    if streaming:
        return run_stream(context, stream, pings=bool(body.include_pings))
    return await run_result(stream)
