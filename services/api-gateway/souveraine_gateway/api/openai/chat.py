"""Routes for OpenAI's models and chat completions."""

from fastapi import Request, Response

from souveraine.v1.bifrost_pb2 import Completion
from souveraine_gateway.api.openai.responses import ChunkStream, completion, reply_without_run
from souveraine_gateway.http.dependencies import Context
from souveraine_gateway.http.errors import error_response
from souveraine_gateway.http.routing import new_router
from souveraine_gateway.http.sse import event_stream
from souveraine_gateway.schemas.common import Json
from souveraine_gateway.schemas.openai import ChatBody, StreamOptions, agent_model_json
from souveraine_gateway.usecases.chat import completions
from souveraine_gateway.usecases.chat.client_tasks import ModelFailed

router = new_router("openai", prefix="")


@router.get("/openai/v1/models")
async def list_agents_as_models(context: Context) -> Json:
    found = await completions.list_model_agents(context)
    return {"object": "list", "data": [agent_model_json(agent) for agent in found]}


@router.get("/openai/v1/models/{model:path}")
async def retrieve_agent_as_model(context: Context, model: str) -> Json:
    return agent_model_json(await completions.find_model_agent(context, model))


@router.post("/openai/v1/chat/completions")
@router.post("/v1/chat/completions")
async def create_chat_completion(context: Context, request: Request, body: ChatBody) -> Response:
    """The run does not depend on the connection, so that a retry can attach to it."""
    # OpenAI's SDKs count their own retries in this header.
    retries = request.headers.get("x-stainless-retry-count")
    try:
        answer = await completions.complete_chat(
            context, body, is_retry=None if retries is None else retries != "0"
        )
    except ModelFailed as error:
        return error_response(502, str(error))
    if isinstance(answer, Completion):
        return reply_without_run(body, answer)
    run = answer.run
    if body.stream:
        chunks = ChunkStream(run, body.model, body.stream_options or StreamOptions())
        response = event_stream(context, chunks.of(answer.batches), pings=False, run_id=run.id)
    else:
        response = await completion(run, body.model, answer.batches)
    response.headers["X-Souveraine-Conversation"] = run.conversation_id
    return response
