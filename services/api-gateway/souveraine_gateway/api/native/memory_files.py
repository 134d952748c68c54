"""Routes for an agent's memory as files with a history."""

from contextlib import suppress
from typing import Annotated

from fastapi import Query, Request
from fastapi.responses import JSONResponse

from souveraine.errors import Conflict, NotFound
from souveraine.v1.memfs_pb2 import Change
from souveraine_gateway.http.dependencies import Context, OwnedAgent
from souveraine_gateway.http.routing import new_router
from souveraine_gateway.http.uploads import require_file_name
from souveraine_gateway.schemas.common import MAX_PAGE, Json
from souveraine_gateway.schemas.memory_files import (
    FileQuery,
    FileUpdate,
    RestoreBody,
    change_json,
    commit_json,
    file_json,
)
from souveraine_gateway.usecases import memory_files

router = new_router("memory", "/v1/agents/{agent_id}/memory")


@router.get("/files")
async def list_files(context: Context, agent: OwnedAgent, query: Annotated[FileQuery, Query()]) -> list[Json]:
    page = query.page(MAX_PAGE)
    near = await memory_files.entries_near(context, agent, query.folder, page, recursive=query.recursive)
    return query.of([{"id": e.path, "path": e.path, "is_folder": e.is_folder, "size": e.size} for e in near])


@router.get("/files/{path:path}")
async def read_file(context: Context, agent: OwnedAgent, path: str, at: str = "") -> Json:
    return file_json(await memory_files.read_file(context, agent, path, at))


@router.put("/files/{path:path}", response_model=None)
async def write_file(
    context: Context, agent: OwnedAgent, path: str, body: FileUpdate, request: Request
) -> Json | JSONResponse:
    require_file_name(request)
    if context.seen and body.expected_version is None:
        body.expected_version = context.seen["version"]
    try:
        commit = await memory_files.change_file(
            context, agent, body.change(path), body.summary or f"Edit {path}"
        )
    except Conflict as conflict:
        current = None
        with suppress(NotFound):
            current = await read_file(context, agent, path)
        sides = {
            "current": current,
            "rejected": body.model_dump(include={"content", "body"}, exclude_none=True),
        }
        return JSONResponse({"detail": str(conflict), **sides}, 409, {"x-should-retry": "false"})
    return await read_file(context, agent, path, commit)


@router.delete("/files/{path:path}")
async def delete_file(
    context: Context, agent: OwnedAgent, path: str, expected_version: str | None = None
) -> Json:
    change = Change(path=path, delete=True, if_version=expected_version)
    return {
        "path": path,
        "deleted": True,
        "commit": await memory_files.change_file(context, agent, change, f"Delete {path}"),
    }


@router.get("/history")
async def list_history(
    context: Context,
    agent: OwnedAgent,
    path: str = "",
    after: str = "",
    limit: Annotated[int, Query(ge=1)] = 50,
) -> list[Json]:
    commits = await memory_files.list_commits(context, agent, path, after, limit)
    return list(map(commit_json, commits))


@router.get("/diff")
async def diff(
    context: Context,
    agent: OwnedAgent,
    start: Annotated[str, Query(alias="from")] = "",
    to: str = "",
    path: str = "",
) -> Json:
    found = await memory_files.diff(context, agent, start, to, path)
    closed = await memory_files.unrestorable(context, agent, [change.path for change in found.changes])
    return {
        "from": found.from_commit or None,
        "to": found.to_commit,
        "changes": [change_json(each) | {"restorable": each.path not in closed} for each in found.changes],
        "truncated": found.truncated,
    }


@router.post("/restore")
async def restore(context: Context, agent: OwnedAgent, body: RestoreBody) -> Json:
    done = await memory_files.restore(context, agent, body.commit, body.path)
    changes = list(map(change_json, done.changes))
    return {"commit": done.commit, "changes": changes, "skipped": list(done.skipped)}


@router.get("/verify")
async def verify(context: Context, agent: OwnedAgent) -> Json:
    verdict = await memory_files.verify_history(context, agent)
    return {
        "valid": not verdict.bad_commit,
        "head": verdict.head,
        "signed": verdict.signed,
        "accepted": verdict.accepted,
        "earlier_keys": [key.hex() for key in verdict.earlier_keys],
        "bad_commit": verdict.bad_commit or None,
        "problem": verdict.problem or None,
    }
