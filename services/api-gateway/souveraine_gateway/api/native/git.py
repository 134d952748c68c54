"""Routes that serve an agent's memory to git clients, and sync it with its own remote."""

from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Literal

from fastapi import Request, Response
from fastapi.responses import JSONResponse, PlainTextResponse, StreamingResponse
from starlette.requests import ClientDisconnect

from souveraine.errors import Forbidden, Invalid, NotFound
from souveraine_gateway.http.dependencies import Context, OwnedAgent
from souveraine_gateway.http.errors import response_for
from souveraine_gateway.http.routing import new_router
from souveraine_gateway.schemas.common import Json
from souveraine_gateway.schemas.git import PullBody, git_status_json
from souveraine_gateway.usecases import git
from souveraine_gateway.usecases.context import RequestContext

router = new_router("git")

Service = Literal["git-upload-pack", "git-receive-pack"]


@router.get("/git/{agent_id}/state.git/info/refs")
async def advertise_refs(context: Context, request: Request, agent_id: str, service: Service) -> Response:
    return await _smart_http(context, request, agent_id, service, advertise=True)


@router.post("/git/{agent_id}/state.git/{service}")
async def transfer_pack(context: Context, request: Request, agent_id: str, service: Service) -> Response:
    return await _smart_http(context, request, agent_id, service, advertise=False)


@router.get("/git/{agent_id}/state.git")
@router.get("/agents/{agent_id}/git/status")
async def git_status(context: Context, agent: OwnedAgent) -> Json:
    return git_status_json(context.settings, agent, await git.status(context, agent))


@router.post("/agents/{agent_id}/git/commit")
async def git_commit(context: Context, agent: OwnedAgent) -> Json:
    status = await git.commit(context, agent)
    return git_status_json(context.settings, agent, status)


@router.post("/agents/{agent_id}/git/push")
async def git_push(context: Context, agent: OwnedAgent) -> Json:
    status = await git.push(context, agent)
    return git_status_json(context.settings, agent, status)


@router.post("/agents/{agent_id}/git/pull")
async def git_pull(context: Context, agent: OwnedAgent, body: PullBody | None = None) -> Response:
    status = await git.pull(context, agent, (body and body.prefer) or "")
    answer = git_status_json(context.settings, agent, status)
    if not status.HasField("conflict"):
        return JSONResponse(answer)
    detail = (
        f"both sides changed {', '.join(status.conflict.paths[:5])}. Read the remote's version at "
        f'memory/files/PATH?at={status.conflict.theirs}, then pull with "prefer": "ours" or "theirs"'
    )
    return JSONResponse({"detail": detail, **answer}, 409, {"x-should-retry": "false"})


async def _smart_http(
    context: RequestContext, request: Request, agent_id: str, service: Service, *, advertise: bool
) -> Response:
    headers, push = request.headers, service == "git-receive-pack"

    async def body() -> AsyncIterator[bytes]:
        # A pack that was cut short fails its checksum.
        with suppress(ClientDisconnect):
            if not advertise:
                async for data in request.stream():
                    yield data

    async def response() -> AsyncIterator[bytes]:
        yield first
        async for piece in pieces:
            yield piece

    try:
        pieces = await git.serve(
            context,
            await context.agent(agent_id),
            body(),
            push=push,
            advertise=advertise,
            version_two="version=2" in headers.get("git-protocol", "").split(":"),
            gzip=headers.get("content-encoding", "").lower() in ("gzip", "x-gzip"),
        )
        # No web page can send this type to another site without asking first.
        if not advertise and headers.get("content-type") != f"application/x-{service}-request":
            raise Invalid(f"the Content-Type must be application/x-{service}-request")
        first = await anext(pieces, b"")
    except (Forbidden, NotFound) as error:
        # Git shows the body of a refusal only if it is plain text.
        if not headers.get("user-agent", "").startswith("git/"):
            raise
        return PlainTextResponse(f"{error}\n", response_for(error).status_code)
    kind = f"application/x-{service}-{'advertisement' if advertise else 'result'}"
    return StreamingResponse(response(), media_type=kind, headers={"Cache-Control": "no-cache"})
