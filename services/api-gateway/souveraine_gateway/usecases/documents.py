"""The files in folders: uploading, reading and deleting them, and opening them for an agent."""

import asyncio
from collections.abc import AsyncIterator
from typing import IO

from sqlalchemy import Connection

from souveraine.core.documents import originals, text
from souveraine.domain.documents.kinds import HEAD_BYTES, kind_of
from souveraine.domain.documents.paths import checked_name
from souveraine.errors import Conflict, NotFound, TooLarge
from souveraine.store.agent.agents import Agent, get_locked_agent
from souveraine.store.db.paging import Page
from souveraine.store.documents import changes, documents, open_files
from souveraine.store.documents.documents import READABLE, Document
from souveraine.store.documents.folders import Folder
from souveraine.store.documents.open_files import OpenFile
from souveraine_gateway.schemas.common import Json
from souveraine_gateway.schemas.folders import (
    UploadQuery,
    agent_file_json,
    cannot_read,
    file_block_json,
    file_json,
)
from souveraine_gateway.usecases.context import RequestContext
from souveraine_gateway.usecases.folders import wake_readers

MAX_LISTED_CHARACTERS = 50_000_000


async def upload(
    context: RequestContext,
    folder: Folder,
    file: IO[bytes],
    sent_name: str,
    media_type: str,
    query: UploadQuery,
) -> tuple[Document, bool]:
    """Returns the document, and whether it is new. It is read in the background."""
    base_name = sent_name.replace("\\", "/").rpartition("/")[2]
    name = checked_name(query.name or base_name)
    # A name that was chosen for it need not say what it is.
    original_name = checked_name(base_name) if "." in base_name else name
    kind = kind_of(original_name, media_type, await asyncio.to_thread(file.read, HEAD_BYTES))
    async with originals.upload(context.gateway, original_name, kind, file) as upload_id:
        document = await context.gateway.store.write(
            changes.admit, folder, upload_id, name, query.duplicate_handling
        )
    await wake_readers(context)
    return document, document.id == upload_id


async def get_document(context: RequestContext, folder: Folder, file_id: str) -> Document:
    return await context.gateway.store.read_small(documents.get, [folder.id], file_id)


async def described(context: RequestContext, document: Document, *, with_content: bool) -> Json:
    has_content = with_content and document.status in READABLE
    return file_json(document, await text.whole_text(context.gateway, document) if has_content else None)


async def list_documents(
    context: RequestContext, folder: Folder, page: Page, *, with_content: bool
) -> list[Json]:
    listed, size = [], 0
    for document in await context.gateway.store.read(documents.page_of, [folder.id], page):
        listed.append(await described(context, document, with_content=with_content))
        if (size := size + len(listed[-1]["content"] or "")) > MAX_LISTED_CHARACTERS:
            raise TooLarge(f"these files have over {MAX_LISTED_CHARACTERS:,} characters; use a lower limit")
    return listed


def original_of(context: RequestContext, document: Document) -> AsyncIterator[bytes]:
    if not document.has_original:
        raise NotFound(f"the original of {document.name} was removed, since it held text that was erased")
    return originals.pieces_of(context.gateway, document)


async def delete_document(context: RequestContext, document: Document) -> None:
    await context.gateway.store.write(changes.delete_document, document)
    await wake_readers(context)


async def agent_files(context: RequestContext, agent: Agent, page: Page, is_open: bool | None) -> list[Json]:
    def read(connection: Connection) -> tuple[list[Document], dict[str, OpenFile]]:
        wanted = (
            []
            if is_open is None
            else [open_files.is_open(agent.id) if is_open else ~open_files.is_open(agent.id)]
        )
        return documents.page_of(connection, agent.config.folders, page, *wanted), open_files.of_agent(
            connection, agent.id
        )

    found, opened = await context.gateway.store.read(read)
    visible = {
        each.id: await _visible(context, agent, each, opened[each.id]) for each in found if each.id in opened
    }
    return [agent_file_json(each, opened.get(each.id), visible.get(each.id)) for each in found]


async def file_blocks(context: RequestContext, agent: Agent) -> list[Json]:
    """The open files, for the agent's state."""
    if not agent.config.folders:
        return []
    opened = await context.gateway.store.read(open_files.of_agent, agent.id)
    found = await context.gateway.store.read(documents.with_ids, opened)
    return [
        file_block_json(each, opened[each.id], await _visible(context, agent, each, opened[each.id]))
        for each in found.values()
    ]


async def open_file(context: RequestContext, agent: Agent, file_id: str) -> list[str]:
    """Returns the names of the files that were closed to make room."""

    def transaction(connection: Connection) -> list[str]:
        current = get_locked_agent(connection, agent.id)
        document = documents.get(connection, current.config.folders, file_id)
        if document.status == "error":
            raise Conflict(cannot_read(document))
        return open_files.open_(connection, current, [OpenFile(document.id)])

    return await context.gateway.store.write(transaction)


async def close_file(context: RequestContext, agent: Agent, file_id: str) -> None:
    document = await context.gateway.store.read(documents.get, agent.config.folders, file_id)
    await context.gateway.store.write(open_files.close, agent.id, [document.id])


async def close_all_files(context: RequestContext, agent: Agent) -> list[str]:
    return await context.gateway.store.write(open_files.close_all, agent.id)


async def _visible(context: RequestContext, agent: Agent, document: Document, opened: OpenFile) -> str:
    return (await context.gateway.prompt_builder.shelves.view(agent, document, opened)).text()
