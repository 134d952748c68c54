"""An agent's memory as a git remote, and its own remote."""

from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Literal

from fastapi import Response
from fastapi.responses import JSONResponse, PlainTextResponse, StreamingResponse
from starlette.requests import ClientDisconnect

from souveraine.core.block_writes import block_room
from souveraine.core.memory.git import AgentGit
from souveraine.errors import Forbidden, Invalid, NotFound
from souveraine.store.agent.agents import Agent
from souveraine.v1 import git_pb2 as pb
from souveraine_gateway.context import OwnedAgent, Visit, Visiting, new_router
from souveraine_gateway.failures import response_for
from souveraine_gateway.wire.common import Body, Json

router = new_router("git")

Service = Literal["git-upload-pack", "git-receive-pack"]


class PullBody(Body):
    prefer: Literal["ours", "theirs"] | None = None


@router.get("/git/{agent_id}/state.git/info/refs")
async def advertise_refs(visit: Visiting, agent_id: str, service: Service) -> Response:
    return await _smart_http(visit, agent_id, service, advertise=True)


@router.post("/git/{agent_id}/state.git/{service}")
async def transfer_pack(visit: Visiting, agent_id: str, service: Service) -> Response:
    return await _smart_http(visit, agent_id, service, advertise=False)


@router.get("/git/{agent_id}/state.git")
@router.get("/agents/{agent_id}/git/status")
async def git_status(visit: Visiting, agent: OwnedAgent) -> Json:
    return _status_json(visit, agent, await _git(visit, agent).status())


@router.post("/agents/{agent_id}/git/commit")
async def git_commit(visit: Visiting, agent: OwnedAgent) -> Json:
    status = await _git(visit, agent).commit_pending()
    return _status_json(visit, agent, status)


@router.post("/agents/{agent_id}/git/push")
async def git_push(visit: Visiting, agent: OwnedAgent) -> Json:
    status = await _git(visit, agent).push()
    return _status_json(visit, agent, status)


@router.post("/agents/{agent_id}/git/pull")
async def git_pull(visit: Visiting, agent: OwnedAgent, body: PullBody | None = None) -> Response:
    room = await block_room(visit.gateway, agent)
    status = await _git(visit, agent).pull(
        actor=visit.actor, prefer=(body and body.prefer) or "", block_room=room
    )
    answer = _status_json(visit, agent, status)
    if not status.HasField("conflict"):
        return JSONResponse(answer)
    detail = (
        f"both sides changed {', '.join(status.conflict.paths[:5])}. Read the remote's version at "
        f'memory/files/PATH?at={status.conflict.theirs}, then pull with "prefer": "ours" or "theirs"'
    )
    return JSONResponse({"detail": detail, **answer}, 409, {"x-should-retry": "false"})


def _git(visit: Visit, agent: Agent) -> AgentGit:
    settings = visit.gateway.settings
    if "souveraine.git" not in settings.server.letta_compat.extensions:
        raise NotFound("git is off on this server: server.letta_compat.extensions lacks souveraine.git")
    if not agent.git_flags(settings).git_enabled:
        raise Forbidden("git is off for this agent: its memory.git_enabled is false")
    return visit.gateway.memory(agent).git


def _status_json(visit: Visit, agent: Agent, status: pb.GitStatus) -> Json:
    conflict = {"ours": status.conflict.ours, "theirs": status.conflict.theirs}
    return {
        **agent.git_flags(visit.gateway.settings).model_dump(exclude={"remote_template"}),
        "branch": "main",
        "head": status.head,
        "main": status.main,
        "clean": status.head == status.main,
        "uncommitted": list(status.uncommitted),
        "remote": status.remote or None,
        "pushed": status.pushed or None,
        "push_error": status.push_error or None,
        "ssh_public_key": status.ssh_public_key,
        "conflict": conflict | {"paths": list(status.conflict.paths)}
        if status.HasField("conflict")
        else None,
    }


async def _smart_http(visit: Visit, agent_id: str, service: Service, *, advertise: bool) -> Response:
    headers, push = visit.request.headers, service == "git-receive-pack"

    async def body() -> AsyncIterator[bytes]:
        # A pack that was cut short fails its checksum.
        with suppress(ClientDisconnect):
            if not advertise:
                async for data in visit.request.stream():
                    yield data

    async def response() -> AsyncIterator[bytes]:
        yield first
        async for piece in pieces:
            yield piece

    try:
        git = _git(visit, agent := await visit.agent(agent_id))
        room = await block_room(visit.gateway, agent) if push and not advertise else None
        # No web page can send this type to another site without asking first.
        if not advertise and headers.get("content-type") != f"application/x-{service}-request":
            raise Invalid(f"the Content-Type must be application/x-{service}-request")
        pieces = git.serve(
            body(),
            actor=visit.actor,
            push=push,
            advertise=advertise,
            version_two="version=2" in headers.get("git-protocol", "").split(":"),
            gzip=headers.get("content-encoding", "").lower() in ("gzip", "x-gzip"),
            block_room=room,
        )
        first = await anext(pieces, b"")
    except (Forbidden, NotFound) as error:
        # Git shows the body of a refusal only if it is plain text.
        if not headers.get("user-agent", "").startswith("git/"):
            raise
        return PlainTextResponse(f"{error}\n", response_for(error).status_code)
    kind = f"application/x-{service}-{'advertisement' if advertise else 'result'}"
    return StreamingResponse(response(), media_type=kind, headers={"Cache-Control": "no-cache"})
