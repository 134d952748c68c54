"""An agent's memory as files with a history."""

from contextlib import suppress
from typing import Annotated

from fastapi import Query
from fastapi.responses import JSONResponse

from souveraine.core.block_writes import block_room, write_memory
from souveraine.errors import Conflict, NotFound
from souveraine.store.agent.agents import Agent
from souveraine.v1.memfs_pb2 import Change
from souveraine_gateway.context import OwnedAgent, Visit, Visiting, new_router
from souveraine_gateway.wire.common import MAX_PAGE, Body, Json, Name, OrderedPaging
from souveraine_gateway.wire.memory_files import FileUpdate, change_json, commit_json, file_json

router = new_router("memory", "/v1/agents/{agent_id}/memory")

_MOST_ENTRIES = 200_000


class FileQuery(OrderedPaging):
    folder: str = ""
    recursive: bool = True
    """When false, the folder's own files and folders."""


class RestoreBody(Body):
    commit: Name
    path: str = ""


@router.get("/files")
async def list_files(visit: Visiting, agent: OwnedAgent, query: Annotated[FileQuery, Query()]) -> list[Json]:
    listing = await visit.gateway.memory(agent).list_folder(
        query.folder, recursive=query.recursive, limit=_MOST_ENTRIES
    )
    return query.of(
        [
            {"id": entry.path, "path": entry.path, "is_folder": entry.is_folder, "size": entry.size}
            for entry in listing.entries
            if not (entry.is_folder and query.recursive)
        ]
    )


@router.get("/files/{path:path}")
async def read_file(visit: Visiting, agent: OwnedAgent, path: str, at: str = "") -> Json:
    return file_json(await visit.gateway.memory(agent).read_version(path, at))


@router.put("/files/{path:path}", response_model=None)
async def write_file(visit: Visiting, agent: OwnedAgent, path: str, body: FileUpdate) -> Json | JSONResponse:
    try:
        commit = await _write(visit, agent, body.change(path), body.summary or f"Edit {path}")
    except Conflict as conflict:
        current = None
        with suppress(NotFound):
            current = await read_file(visit, agent, path)
        sides = {
            "current": current,
            "rejected": body.model_dump(include={"content", "body"}, exclude_none=True),
        }
        return JSONResponse({"detail": str(conflict), **sides}, 409, {"x-should-retry": "false"})
    return await read_file(visit, agent, path, commit)


@router.delete("/files/{path:path}")
async def delete_file(
    visit: Visiting, agent: OwnedAgent, path: str, expected_version: str | None = None
) -> Json:
    change = Change(path=path, delete=True, if_version=expected_version)
    return {"path": path, "deleted": True, "commit": await _write(visit, agent, change, f"Delete {path}")}


@router.get("/history")
async def list_history(
    visit: Visiting,
    agent: OwnedAgent,
    path: str = "",
    after: str = "",
    limit: Annotated[int, Query(ge=1)] = 50,
) -> list[Json]:
    commits = await visit.gateway.memory(agent).commits(path, after=after, limit=min(limit, MAX_PAGE))
    return list(map(commit_json, commits))


@router.get("/diff")
async def diff(
    visit: Visiting,
    agent: OwnedAgent,
    start: Annotated[str, Query(alias="from")] = "",
    to: str = "",
    path: str = "",
) -> Json:
    found = await visit.gateway.memory(agent).diff(start, to, path)
    return {
        "from": found.from_commit or None,
        "to": found.to_commit,
        "changes": list(map(change_json, found.changes)),
        "truncated": found.truncated,
    }


@router.post("/restore")
async def restore(visit: Visiting, agent: OwnedAgent, body: RestoreBody) -> Json:
    room = await block_room(visit.gateway, agent)
    done = await visit.gateway.memory(agent).restore(
        body.commit, body.path, actor=visit.actor, block_room=room
    )
    changes = list(map(change_json, done.changes))
    return {"commit": done.commit, "changes": changes, "skipped": list(done.skipped)}


@router.get("/verify")
async def verify(visit: Visiting, agent: OwnedAgent) -> Json:
    verdict = await visit.gateway.memory(agent).verify_history()
    return {
        "valid": not verdict.bad_commit,
        "head": verdict.head,
        "signed": verdict.signed,
        "accepted": verdict.accepted,
        "earlier_keys": [key.hex() for key in verdict.earlier_keys],
        "bad_commit": verdict.bad_commit or None,
        "problem": verdict.problem or None,
    }


async def _write(visit: Visit, agent: Agent, change: Change, summary: str) -> str:
    return (await write_memory(visit.gateway, agent, [change], actor=visit.actor, summary=summary)).commit
