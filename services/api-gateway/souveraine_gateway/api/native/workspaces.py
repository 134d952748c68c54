"""Routes for the files of an agent's workspace."""

import os
from collections.abc import Iterator
from typing import IO

from fastapi import Request
from fastapi.responses import StreamingResponse

from souveraine.errors import Invalid
from souveraine_gateway.http.dependencies import Context, OwnedAgent
from souveraine_gateway.http.routing import new_router
from souveraine_gateway.http.uploads import require_file_name, size_limited
from souveraine_gateway.schemas.common import Json
from souveraine_gateway.usecases import workspaces

router = new_router("workspace")

_CHUNK_BYTES = 2**20


@router.get("/agents/{agent_id}/workspace")
async def list_workspace(
    context: Context, agent: OwnedAgent, path: str = "", recursive: bool = False
) -> Json:
    """A folder's entries, and how full the workspace is."""
    return await workspaces.list_folder(context, agent, path, recursive=recursive)


@router.get("/agents/{agent_id}/workspace/files/{path:path}")
async def download_workspace_file(context: Context, agent: OwnedAgent, path: str) -> StreamingResponse:
    """The file's bytes."""
    file = await workspaces.open_file(context, agent, path)
    size = os.fstat(file.fileno()).st_size
    # A model wrote it, so no browser may take it for a page of this server's.
    headers = {
        "Content-Length": str(size),
        "Content-Disposition": "attachment",
        "X-Content-Type-Options": "nosniff",
    }
    return StreamingResponse(_chunks(file, size), headers=headers, media_type="application/octet-stream")


@router.put("/agents/{agent_id}/workspace/files/{path:path}")
async def upload_workspace_file(context: Context, agent: OwnedAgent, path: str, request: Request) -> Json:
    """The body is the file's bytes."""
    if request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        raise Invalid("send the file's bytes as the body, and not a form")
    require_file_name(request)
    body = size_limited(request, context.settings.tools.max_file_mb << 20)
    return await workspaces.put_file(context, agent, path, body.stream())


@router.delete("/agents/{agent_id}/workspace/files/{path:path}")
async def delete_workspace_file(
    context: Context, agent: OwnedAgent, path: str, recursive: bool = False
) -> Json:
    """A folder that is not empty needs `recursive`."""
    await workspaces.remove(context, agent, path, recursive=recursive)
    return {"path": path, "deleted": True}


def _chunks(file: IO[bytes], size: int) -> Iterator[bytes]:
    """No more than was announced, since a command may be adding to the file."""
    with file:
        while chunk := file.read(min(_CHUNK_BYTES, size - file.tell())):
            yield chunk
