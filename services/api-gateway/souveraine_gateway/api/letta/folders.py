"""Routes for folders, the documents in them, and the files that an agent holds and has open."""

from dataclasses import replace
from typing import Annotated
from urllib.parse import quote

from fastapi import Depends, Query, Request, Response
from fastapi.responses import StreamingResponse
from starlette.datastructures import UploadFile

from souveraine.domain.text import clean
from souveraine.errors import Invalid
from souveraine.store.documents.documents import Document
from souveraine.store.documents.folders import Folder
from souveraine_gateway.http.dependencies import Context, ListPaging, OwnedAgent
from souveraine_gateway.http.routing import new_router
from souveraine_gateway.http.uploads import size_limited
from souveraine_gateway.schemas.common import MAX_PAGE, Json
from souveraine_gateway.schemas.folders import (
    AgentFileQuery,
    FileQuery,
    FolderQuery,
    FolderUpdate,
    HolderQuery,
    NewFolder,
    UploadQuery,
    file_json,
    folder_json,
)
from souveraine_gateway.usecases import documents, folders
from souveraine_gateway.usecases.agent_state import agent_state

router = new_router("folders")

_FORM_BYTES = 1 << 16


async def _owned_folder(context: Context, folder_id: str) -> Folder:
    return await folders.get_folder(context, folder_id)


OwnedFolder = Annotated[Folder, Depends(_owned_folder)]


async def _owned_file(context: Context, folder: OwnedFolder, file_id: str) -> Document:
    return await documents.get_document(context, folder, file_id)


OwnedFile = Annotated[Document, Depends(_owned_file)]


@router.get("/folders")
async def list_folders(context: Context, query: Annotated[FolderQuery, Query()]) -> list[Json]:
    found = await folders.list_folders(context, query.page(), query.name)
    return [folder_json(context.settings, folder) for folder in found]


@router.post("/folders")
async def create_folder(context: Context, body: NewFolder) -> Json:
    return folder_json(context.settings, await folders.create_folder(context, body))


@router.get("/folders/{folder_id}")
async def retrieve_folder(context: Context, folder: OwnedFolder) -> Json:
    return folder_json(context.settings, folder)


@router.patch("/folders/{folder_id}")
async def update_folder(context: Context, folder: OwnedFolder, body: FolderUpdate) -> Json:
    return folder_json(context.settings, await folders.update_folder(context, folder, body))


@router.delete("/folders/{folder_id}")
async def delete_folder(context: Context, folder: OwnedFolder) -> Json:
    await folders.delete_folder(context, folder)
    return {"id": folder.id, "deleted": True}


@router.get("/folders/{folder_id}/agents")
async def list_folder_agents(
    context: Context, folder: OwnedFolder, paging: Annotated[HolderQuery, Query()]
) -> list[str]:
    holders = [{"id": agent_id} for agent_id in await folders.holders_of(context, folder)]
    return [holder["id"] for holder in paging.of(holders)]


@router.post("/folders/{folder_id}/upload")
async def upload_file(
    context: Context,
    folder: OwnedFolder,
    query: Annotated[UploadQuery, Query()],
    request: Request,
    response: Response,
) -> Json:
    """Takes a multipart form with a document in `file`, which is then read in the background."""
    most_bytes = (context.settings.documents.max_file_mb << 20) + _FORM_BYTES
    async with size_limited(request, most_bytes).form(max_files=1) as form:
        if not isinstance(sent := form.get("file"), UploadFile):
            raise Invalid("send the document as the `file` part of a multipart form")
        document, is_new = await documents.upload(
            context, folder, sent.file, clean(sent.filename or ""), sent.content_type or "", query
        )
    if not is_new:
        response.headers["X-Upload-Result"] = "skipped"
    return file_json(document)


@router.get("/folders/{folder_id}/files")
async def list_files(
    context: Context, folder: OwnedFolder, query: Annotated[FileQuery, Query()]
) -> list[Json]:
    return await documents.list_documents(
        context, folder, query.page(MAX_PAGE), with_content=query.include_content
    )


@router.get("/folders/{folder_id}/files/{file_id}")
async def retrieve_file(context: Context, file: OwnedFile, include_content: bool = False) -> Json:
    return await documents.described(context, file, with_content=include_content)


@router.get("/folders/{folder_id}/files/{file_id}/original")
async def download_file(context: Context, file: OwnedFile) -> StreamingResponse:
    """The file as it was uploaded."""
    # Never as its own type: a browser would run an HTML document's scripts on this origin.
    headers = {
        "Content-Disposition": f"attachment; filename*=UTF-8''{quote(file.original_name, safe='')}",
        "Content-Length": str(file.size),
        "X-Content-Type-Options": "nosniff",
    }
    return StreamingResponse(documents.original_of(context, file), 200, headers, "application/octet-stream")


@router.delete("/folders/{folder_id}/{file_id}", status_code=204)
async def delete_file(context: Context, file: OwnedFile) -> None:
    await documents.delete_document(context, file)


@router.get("/agents/{agent_id}/folders")
async def list_agent_folders(context: Context, agent: OwnedAgent, paging: ListPaging) -> list[Json]:
    return paging.of(
        [folder_json(context.settings, each) for each in await folders.folders_of(context, agent)]
    )


@router.patch("/agents/{agent_id}/folders/attach/{folder_id}")
async def attach_folder(context: Context, agent: OwnedAgent, folder: OwnedFolder) -> Json:
    await folders.set_attached(context, agent, folder, attached=True)
    return await agent_state(context, await context.agent(agent.id))


@router.patch("/agents/{agent_id}/folders/detach/{folder_id}")
async def detach_folder(context: Context, agent: OwnedAgent, folder: OwnedFolder) -> Json:
    await folders.set_attached(context, agent, folder, attached=False)
    return await agent_state(context, await context.agent(agent.id))


@router.get("/agents/{agent_id}/files")
async def list_agent_files(
    context: Context, agent: OwnedAgent, query: Annotated[AgentFileQuery, Query()]
) -> Json:
    page = replace(query.page(), after=query.after or query.cursor)
    found = await documents.agent_files(context, agent, replace(page, limit=page.limit + 1), query.is_open)
    files = found[-page.limit :] if page.backwards else found[: page.limit]
    has_more = len(found) > len(files)
    next_cursor = files[0 if page.backwards else -1]["id"] if has_more else None
    return {"files": files, "has_more": has_more, "next_cursor": next_cursor}


@router.patch("/agents/{agent_id}/files/close-all")
async def close_all_files(context: Context, agent: OwnedAgent) -> list[str]:
    """Gives the names of the files that were open."""
    return await documents.close_all_files(context, agent)


@router.patch("/agents/{agent_id}/files/{file_id}/open")
async def open_file(context: Context, agent: OwnedAgent, file_id: str) -> list[str]:
    """Gives the names of the files that were closed to make room."""
    return await documents.open_file(context, agent, file_id)


@router.patch("/agents/{agent_id}/files/{file_id}/close")
async def close_file(context: Context, agent: OwnedAgent, file_id: str) -> Json:
    await documents.close_file(context, agent, file_id)
    return {"id": file_id, "is_open": False}
