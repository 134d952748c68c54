"""`Shelf`: an agent's folders and open files, as its prompt shows them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from cachetools import LRUCache
from sqlalchemy import Connection

from souveraine.core.backend import Backend
from souveraine.core.documents.text import read_view
from souveraine.domain.documents.paths import read_scope
from souveraine.domain.documents.views import View
from souveraine.store.agent.agents import Agent
from souveraine.store.db.paging import Page
from souveraine.store.documents import documents, folders, open_files
from souveraine.store.documents.documents import Document
from souveraine.store.documents.folders import Folder
from souveraine.store.documents.open_files import OpenFile

MOST_LISTED = 100
"""Of each folder's documents, the newest."""
_CACHED_CHARACTERS = 4 << 20


@dataclass(frozen=True)
class Shelf:
    folders: Sequence[tuple[Folder, Sequence[Document]]] = ()
    """Without attachments, which belong to their conversations."""
    views: Sequence[View] = ()
    """In the order in which they were opened."""


class ShelfReader:
    """Keeps the open files' lines, so keep one per process."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._views = LRUCache[object, View](_CACHED_CHARACTERS, _weight)

    async def of(self, agent: Agent, hides: Callable[[str], bool]) -> Shelf:
        """`hides` says whether the constitution denies a scope."""
        if not agent.config.folders:
            return Shelf()
        listed, opened = await self._backend.store.read(_read, agent)
        return Shelf(
            [
                (folder, [document for document in inside if not hides(document.read_scope)])
                for folder, inside in listed
                if not (hides(read_scope(folder.name)) and all(hides(each.read_scope) for each in inside))
            ],
            [await self.view(agent, each, file) for each, file in opened if not hides(each.read_scope)],
        )

    async def view(self, agent: Agent, document: Document, file: OpenFile) -> View:
        extent = (agent.config.file_view_characters, file.start_line, file.end_line)
        key = (document.id, document.full_name, document.status, document.revision, extent)
        if (view := self._views.get(key)) is None:
            view = self._views[key] = await read_view(self._backend, document, *extent)
        return view


def _weight(view: View) -> int:
    return min(_CACHED_CHARACTERS, 500 + sum(100 + len(line.text) for line in view.lines))


def _read(
    connection: Connection, agent: Agent
) -> tuple[list[tuple[Folder, list[Document]]], list[tuple[Document, OpenFile]]]:
    held = [folder for folder in folders.among(connection, agent.config.folders) if not folder.agent_id]
    listed = [(folder, documents.page_of(connection, [folder.id], Page(MOST_LISTED + 1))) for folder in held]
    files = open_files.of_agent(connection, agent.id)
    found = documents.with_ids(connection, files) if files else {}
    opened = [found[document_id] for document_id in reversed(files) if document_id in found]
    return listed, [(each, files[each.id]) for each in opened if each.folder_id in agent.config.folders]
