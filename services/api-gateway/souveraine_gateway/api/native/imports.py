"""Routes that import another assistant's export into an agent, and learn facts from it."""

from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import Query, Request, Response
from starlette.datastructures import UploadFile

from souveraine.domain.text import printable_line
from souveraine.errors import Invalid
from souveraine.runtime.imports.files import MAX_BYTES
from souveraine_gateway.http.dependencies import Context, OwnedAgent
from souveraine_gateway.http.routing import new_router
from souveraine_gateway.http.uploads import size_limited
from souveraine_gateway.schemas.common import MAX_NAME, Json, Name, Paging
from souveraine_gateway.usecases.imports import intake, learning

router = new_router("imports")

_CHUNK_BYTES = 2**20


@router.post("/agents/{agent_id}/imports", status_code=202)
async def start_import(
    context: Context, agent: OwnedAgent, request: Request, response: Response, name: Name | None = None
) -> Json:
    """The body is a zip or a JSON file, or a form with one as `file`. A refused one adds nothing."""
    request = size_limited(request, MAX_BYTES)
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        job = await intake.start_import(context, agent, _label(name), request.stream())
    else:
        async with request.form(max_files=1, max_fields=10) as form:
            if not isinstance(file := form.get("file"), UploadFile):
                raise Invalid("the form has no `file`")
            job = await intake.start_import(context, agent, _label(name or file.filename), _chunks(file))
    response.headers["Location"] = f"/v1/agents/{agent.id}/imports/{job['id']}"
    return job


@router.get("/agents/{agent_id}/imports")
async def list_imports(context: Context, agent: OwnedAgent, paging: Annotated[Paging, Query()]) -> list[Json]:
    """The newest first."""
    return await intake.list_imports(context, agent, paging.page())


@router.get("/agents/{agent_id}/imports/{import_id}")
async def read_import(context: Context, agent: OwnedAgent, import_id: str) -> Json:
    return await intake.get_import(context, agent, import_id)


@router.delete("/agents/{agent_id}/imports/{import_id}")
async def stop_import(context: Context, agent: OwnedAgent, import_id: str) -> Json:
    """Ends an import that is under way. What it has added stays."""
    return await intake.stop_import(context, agent, import_id)


@router.get("/agents/{agent_id}/learning")
async def read_learning(context: Context, agent: OwnedAgent) -> Json:
    """How far learning from imported history has come, and the likely cost of the rest."""
    return await learning.get_learning(context, agent)


@router.post("/agents/{agent_id}/learning", status_code=202)
async def start_learning(
    context: Context, agent: OwnedAgent, max_messages: Annotated[int | None, Query(ge=0)] = None
) -> Json:
    """Has facts drawn from all that has been imported so far, or resumes that after failures.

    With `max_messages` from the estimate, it answers 409 if more have been imported since.
    """
    return await learning.start_learning(context, agent, max_messages)


@router.delete("/agents/{agent_id}/learning")
async def stop_learning(context: Context, agent: OwnedAgent) -> Json:
    """What has been learned stays, and another start goes on from there."""
    return await learning.stop_learning(context, agent)


def _label(name: str | None) -> str:
    return printable_line(name or "", MAX_NAME) or "The export"


async def _chunks(file: UploadFile) -> AsyncIterator[bytes]:
    while chunk := await file.read(_CHUNK_BYTES):
        yield chunk
