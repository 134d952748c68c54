"""An agent's folders in its exported tar: each document's original and text, and which files are open."""

import asyncio
import tempfile
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from dataclasses import replace
from io import BytesIO
from typing import IO, Annotated, Literal

from pydantic import Field
from sqlalchemy import Connection

from souveraine.core.documents import originals, text
from souveraine.domain import agent_export
from souveraine.domain.documents import paths
from souveraine.domain.documents.kinds import Kind
from souveraine.domain.ids import new_id
from souveraine.errors import Invalid, NotFound
from souveraine.store.agent.agents import Agent, get_agent
from souveraine.store.documents import attachments, documents, folders, open_files
from souveraine.store.documents.documents import READABLE
from souveraine.store.documents.folders import Folder, path_of
from souveraine.store.documents.open_files import OpenFile
from souveraine.store.forgetting.documents import forgotten_text
from souveraine_gateway.schemas.agents import FileViewCharacters, MaxFilesOpen
from souveraine_gateway.schemas.common import Body, Count, Json, Moment, date
from souveraine_gateway.schemas.folders import CheckedName, NewFolder
from souveraine_gateway.usecases.context import RequestContext
from souveraine_gateway.usecases.folders import hold_folders

_UUID = "[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_MAX_PARTS = 9999


class SavedOpening(Body):
    start_line: Count | None = None
    end_line: Count | None = None


class SavedDocument(Body):
    id: Annotated[str, Field(pattern=f"^file-{_UUID}$")]
    name: Annotated[str, Field(min_length=1, max_length=2 * paths.MAX_NAME_CHARACTERS)]
    original_name: CheckedName
    kind: Kind
    size: Annotated[int, Field(ge=0, lt=2**40)]
    status: Literal["pending", "completed", "error"]
    remark: str = ""
    attachment: Annotated[str, Field(pattern="^[0-9a-f]{0,32}$")] = ""
    has_original: bool
    created_at: Moment
    opened: SavedOpening | None = None


class SavedText(Body):
    """The text comes along, so that reading the original again cannot bring back what was forgotten."""

    parts: Annotated[list[str], Field(max_length=_MAX_PARTS)] = Field(default_factory=list)
    forgotten: str = ""


class SavedFolder(NewFolder):
    id: Annotated[str, Field(pattern=f"^source-{_UUID}$")]
    holds_attachments: bool = False
    files: list[SavedDocument]


class SavedDocuments(Body):
    max_files_open: MaxFilesOpen | None = None
    per_file_view_window_char_limit: FileViewCharacters | None = None
    folders: list[SavedFolder] = Field(default_factory=list)


async def export_documents(
    context: RequestContext, agent: Agent, add: Callable[[str, IO[bytes]], None]
) -> Json:
    """Adds each document's files through `add`, and returns the fields of `SavedDocuments`."""
    backend, saved = context.gateway, list[Json]()
    opened = await backend.store.read(open_files.of_agent, agent.id)
    for folder in await backend.store.read(folders.among, agent.config.folders):
        files = []
        for document in await backend.store.read(documents.in_folders, [folder.id]):
            if document.has_original:
                with tempfile.TemporaryFile() as file:
                    await originals.copy_original(backend, document, file)
                    await asyncio.to_thread(add, agent_export.original_file(document.id), file)
            forgotten = await backend.store.read(forgotten_text, document.id)
            words = SavedText(parts=await text.all_parts(backend, document), forgotten=forgotten)
            await asyncio.to_thread(
                add, agent_export.text_file(document.id), BytesIO(words.model_dump_json().encode())
            )
            status = (
                "completed"
                if document.status in READABLE
                else "error"
                if document.status == "error"
                else "pending"
            )
            place = opened.get(document.id)
            files.append(
                {name: value for name, value in vars(document).items() if name in SavedDocument.model_fields}
                | {"status": status, "created_at": date(document.created_at)}
                | {"opened": place and {"start_line": place.start_line, "end_line": place.end_line}}
            )
        about = {"id": folder.id, "name": folder.name, "description": folder.description}
        about |= {"instructions": folder.instructions}
        saved.append(
            {
                **about,
                "metadata": folder.client_data,
                "holds_attachments": bool(folder.agent_id),
                "files": files,
            }
        )
    return {
        "max_files_open": agent.config.max_files_open,
        "per_file_view_window_char_limit": agent.config.file_view_characters,
        "folders": saved,
    }


class DocumentImport:
    """Stores the originals and texts unseen, so that one transaction can admit them with their agent."""

    def __init__(
        self, context: RequestContext, agent: Agent, saved: SavedDocuments, notes: list[str]
    ) -> None:
        self._context, self._agent, self._saved, self._notes = context, agent, saved, notes
        self._new: list[Folder] = []
        self._held: list[str] = []
        self._rows: dict[str, Json] = {}
        self._opened: list[OpenFile] = []

    async def stage(
        self,
        uploads: AsyncExitStack,
        open_: Callable[[str], IO[bytes]],
        read_text: Callable[[str], SavedText],
    ) -> None:
        """`uploads` drops, when it closes, those that were not admitted."""
        backend, agent = self._context.gateway, self._agent
        if sum(folder.holds_attachments for folder in self._saved.folders) > 1:
            raise Invalid("the exported agent has more than one folder of attachments")
        # The bundle has the attachments' text under their old ids.
        await text.remove_text(backend.memory(agent).own, path_of("", agent.id))
        for saved in self._saved.folders:
            if (folder := await backend.store.read(self._plan_folder, saved)) is None:
                continue
            repository = (
                backend.memory(agent).own if folder.agent_id else backend.shared_memory(agent.user_id)
            )
            for file in saved.files:
                content = open_(agent_export.original_file(file.id)) if file.has_original else BytesIO()
                new = await uploads.enter_async_context(
                    originals.upload(backend, file.original_name, file.kind, content)
                )
                words = await asyncio.to_thread(read_text, agent_export.text_file(file.id))
                await text.write_parts(repository, new, f"{folder.path}/{new}", words.parts)
                self._rows[new] = file.model_dump(
                    include={"name", "status", "remark", "attachment", "has_original"}
                ) | {
                    "folder_id": folder.id,
                    "created_at": file.created_at.timestamp(),
                    "was_sent": True,
                    "forgotten": words.forgotten,
                    **dict.fromkeys(("parts", "parts_read"), len(words.parts)),
                    **({} if file.has_original else {"size": file.size}),
                }
                if file.opened:
                    self._opened.append(OpenFile(new, file.opened.start_line, file.opened.end_line))

    def _plan_folder(self, connection: Connection, saved: SavedFolder) -> Folder | None:
        """None for a folder that the user has here already, such as one that two exported agents share."""
        user_id = self._agent.user_id
        with suppress(NotFound):
            if not saved.holds_attachments:
                self._held.append(folders.get(connection, user_id, saved.id).id)
                self._notes.append(
                    f"The folder {saved.name} is here already, and the agent holds it as it is."
                )
                return None
        folder_id = new_id("source") if folders.is_used(connection, saved.id) else saved.id
        folder = Folder(folder_id, user_id, saved.name, saved.description, saved.instructions, saved.metadata)
        if saved.holds_attachments:
            folder = replace(folder, name=paths.ATTACHMENTS, agent_id=self._agent.id)
        elif (name := paths.unused_name(saved.name, folders.names_of(connection, user_id))) != saved.name:
            folder = replace(folder, name=name)
            self._notes.append(f"Another folder is named {saved.name}, so the agent's is {name}.")
        self._new.append(folder)
        self._held.append(folder.id)
        return folder

    def admit(self, connection: Connection) -> None:
        agent, saved = get_agent(connection, self._agent.id), self._saved
        agent.config.max_files_open = saved.max_files_open or agent.config.max_files_open
        agent.config.file_view_characters = (
            saved.per_file_view_window_char_limit or agent.config.file_view_characters
        )
        for folder in self._new:
            folders.add(connection, folder)
        hold_folders(connection, agent, self._held)
        for document_id, row in self._rows.items():
            documents.change(connection, document_id, **row)
            if row["attachment"]:
                attachments.mark_added(connection, agent.id, row["attachment"])
        open_files.open_(connection, agent, self._opened)
