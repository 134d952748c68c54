"""A document's text in memfs: writing it, reading it by parts and by lines, and removing it."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import aclosing, suppress

from souveraine.core.backend import Backend
from souveraine.core.memory.repository import Repository
from souveraine.domain.documents.paths import part_path
from souveraine.domain.documents.views import Line, View, lines_of
from souveraine.errors import NotFound
from souveraine.store.agent.agents import get_agent
from souveraine.store.documents.documents import READABLE, Document
from souveraine.v1.memfs_pb2 import ACTOR_SERVER, Change

PAGE_BREAK = "\f"
_PARTS_AT_ONCE = 50
_WRITTEN_AT_ONCE = 20
"""Few, so that memfs serves others in between."""


async def repository_of(backend: Backend, document: Document) -> Repository:
    if document.agent_id is None:
        return backend.shared_memory(document.user_id)
    return backend.memory(await backend.store.read_small(get_agent, document.agent_id)).own


async def write_parts(
    repository: Repository, document_id: str, path: str, parts: Sequence[str], pause: float = 0
) -> None:
    """A repeat writes only what is missing, and so does not undo a forgetting."""
    changes = [Change(path=part_path(path, number), write=text) for number, text in enumerate(parts, 1)]
    for start in range(0, len(changes), _WRITTEN_AT_ONCE):
        await asyncio.sleep(pause if start else 0)
        await repository.write(
            changes[start : start + _WRITTEN_AT_ONCE],
            actor=ACTOR_SERVER,
            summary=f"Add the text of {document_id}",
            operation_id=f"{document_id}/{start}+{_WRITTEN_AT_ONCE}",
        )


async def remove_text(repository: Repository, path: str) -> None:
    """Removes all under a path from the head."""
    with suppress(NotFound):  # The folder goes with its last file.
        while entries := (await repository.list_folder(path, recursive=True)).entries:
            removals = [Change(path=entry.path, delete=True) for entry in entries if not entry.is_folder]
            await repository.write(removals, actor=ACTOR_SERVER, summary=f"Delete {path.rpartition('/')[2]}")


async def read_parts(backend: Backend, document: Document) -> AsyncIterator[list[tuple[int, str]]]:
    """Batches of numbers and texts. There are none until the document has been read."""
    repository = await repository_of(backend, document)
    numbers = range(1, document.parts + 1) if document.status in READABLE else range(0)
    for start in range(0, len(numbers), _PARTS_AT_ONCE):
        wanted = {
            number: part_path(document.path, number) for number in numbers[start : start + _PARTS_AT_ONCE]
        }
        files = await repository.files(wanted.values())
        yield [(number, files[path].body if path in files else "") for number, path in wanted.items()]


async def all_parts(backend: Backend, document: Document) -> list[str]:
    return [text async for batch in read_parts(backend, document) for _, text in batch]


async def whole_text(backend: Backend, document: Document) -> str:
    """A PDF's pages are separated by form feeds."""
    return (PAGE_BREAK if document.kind == "pdf" else "").join(await all_parts(backend, document))


async def read_lines(backend: Backend, document: Document) -> AsyncGenerator[list[Line]]:
    """The lines of one part after another."""
    count = 0
    async for batch in read_parts(backend, document):
        for number, text in batch:
            yield (lines := list(lines_of(text, document.page_of(number), count + 1)))
            count += len(lines)


async def read_view(
    backend: Backend,
    document: Document,
    characters: int,
    start_line: int | None = None,
    end_line: int | None = None,
    page: int = 0,
) -> View:
    """The lines in the range and from the page on, up to a number of characters."""
    shown: list[Line] = []
    async with aclosing(read_lines(backend, document)) as parts:
        async for lines in parts:
            for line in lines:
                if line.number < (start_line or 1) or line.page < page:
                    continue
                if end_line is not None and line.number > end_line:
                    return View(document.full_name, shown, is_cut=False)
                if len(line.text) > characters:
                    first = [line._replace(text=line.text[:characters])]
                    return View(document.full_name, shown or first, is_cut=True)
                shown.append(line)
                characters -= len(line.text) + 1
    return View(document.full_name, shown, is_cut=False)
