"""Stores a document's original and reads it back, a few pieces at a time."""

import asyncio
import contextlib
import io
from collections.abc import AsyncIterator
from typing import IO

from souveraine.core.backend import Backend
from souveraine.domain.documents.kinds import Kind
from souveraine.domain.ids import new_id
from souveraine.errors import NotFound, SouveraineError, TooLarge
from souveraine.store.documents import originals
from souveraine.store.documents.documents import Document

_PIECES_AT_ONCE = 4


@contextlib.asynccontextmanager
async def upload(backend: Backend, name: str, kind: Kind, file: IO[bytes]) -> AsyncIterator[str]:
    """Stores the file, and gives its document's id. It is dropped unless the block puts it in a folder."""
    most_mb = backend.settings.documents.max_file_mb
    if (size := file.seek(0, io.SEEK_END)) > most_mb << 20:
        raise TooLarge(
            f"{name} has more than the {most_mb} MiB that a document may have (documents.max_file_mb)"
        )
    file.seek(0)

    def read() -> list[bytes]:
        return [piece for _ in range(_PIECES_AT_ONCE) if (piece := file.read(originals.PIECE_BYTES))]

    store, document_id, count = backend.store, new_id("file"), 0
    await store.write(originals.begin_upload, document_id, name, kind, size)
    try:
        while pieces := await asyncio.to_thread(read):
            await store.write(originals.add_pieces, document_id, count, pieces)
            count += len(pieces)
        yield document_id
    finally:
        with contextlib.suppress(SouveraineError):  # The sweep drops it then.
            await store.write(originals.drop_upload, document_id)


async def pieces_of(backend: Backend, document: Document) -> AsyncIterator[bytes]:
    count = size = 0
    while pieces := await backend.store.read(originals.pieces_from, document.id, count, _PIECES_AT_ONCE):
        count, size = count + len(pieces), size + sum(map(len, pieces))
        yield b"".join(pieces)
    if size != document.size:
        raise NotFound(f"the original of {document.name} was removed")


async def copy_original(backend: Backend, document: Document, file: IO[bytes]) -> None:
    async for piece in pieces_of(backend, document):
        await asyncio.to_thread(file.write, piece)
    file.seek(0)
