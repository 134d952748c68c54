"""Routes that export and import a whole agent as a tar."""

import asyncio
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from typing import IO

from fastapi import Request
from fastapi.responses import StreamingResponse

from souveraine.domain import agent_export
from souveraine_gateway.http.dependencies import Context, OwnedAgent
from souveraine_gateway.http.routing import new_router
from souveraine_gateway.http.uploads import size_limited
from souveraine_gateway.schemas.common import Json, Name
from souveraine_gateway.usecases.transfer.planner import ImportOptions
from souveraine_gateway.usecases.transfer.tar_export import write_tar
from souveraine_gateway.usecases.transfer.tar_import import import_tar

router = new_router("agents")

_CHUNK_BYTES = 2**20


@router.get("/agents/{agent_id}/export/whole")
async def export_whole_agent(
    context: Context, agent: OwnedAgent, with_key: bool = False
) -> StreamingResponse:
    """A tar. It is finished on disk first, so that a failure is an error and not a short download."""

    with ExitStack() as on_failure:
        file = on_failure.enter_context(tempfile.TemporaryFile())
        await write_tar(context, agent, file, with_key=with_key)
        on_failure.pop_all()
    headers = {"Content-Length": str(file.tell())}
    return StreamingResponse(_chunks(file), headers=headers, media_type="application/x-tar")


@router.post("/agents/import/whole")
async def import_whole_agent(
    context: Context,
    request: Request,
    name: Name | None = None,
    model: Name | None = None,
    override_existing_tools: bool = False,
) -> Json:
    """The body is a tar as the export gives it."""
    with tempfile.TemporaryFile() as file:
        async for chunk in size_limited(request, agent_export.MAX_BYTES).stream():
            await asyncio.to_thread(file.write, chunk)
        file.seek(0)
        plan = await import_tar(context, file, name, ImportOptions(model, override_existing_tools))
    return {"agent_ids": plan.agent_ids, "notes": plan.notes}


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        while chunk := file.read(_CHUNK_BYTES):
            yield chunk
