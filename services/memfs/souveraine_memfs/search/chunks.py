"""Splits a repository's files into chunks that are short enough to embed and to quote."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import pygit2

from souveraine.domain.credentials import mask
from souveraine.domain.documents.paths import part_at
from souveraine.domain.text import clean
from souveraine.v1 import search_pb2 as pb
from souveraine_memfs.content import files, journal, journal_format, passages
from souveraine_memfs.content.root_layout import LIMITS_FILE
from souveraine_memfs.content.trees import changed_files

CHUNK_BYTES = 1000
_SOURCES = {
    "user": pb.SOURCE_USER,
    "assistant": pb.SOURCE_ASSISTANT,
    "system": pb.SOURCE_SYSTEM,
    "agent": pb.SOURCE_AGENT,
}
_BREAKS = [re.compile(rf"(?s).*{end}") for end in (r"\n\n", r"(?:[.!?]\s|[\n。！？])", r"\s")]


class Chunk(NamedTuple):
    """A row of the index's `chunks` table."""

    path: str
    item: int
    """Which of the file's messages it belongs to. An item's chunks, joined in order, are its text."""
    part: int
    source: int
    ref: str
    conversation: str
    name: str
    time: float | None
    tags: str
    text: str

    @property
    def embedded_text(self) -> str:
        """The text that is embedded, with its speaker's name."""
        return f"{self.name[:80]}: {self.text}" if self.name else self.text


class BlobChange(NamedTuple):
    path: str
    old: pygit2.Oid | None
    new: pygit2.Oid | None


def hash64(text: str) -> int:
    """A digest that fits SQLite's and numpy's integers."""
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), signed=True)


def changed_blobs(old: pygit2.Tree | None, new: pygit2.Tree | None) -> list[BlobChange]:
    """The files to index again. The inbox is never indexed.

    Looking a path up later would parse its whole folder again.
    """
    return [
        BlobChange(path, _blob_id(before), _blob_id(after))
        for path, before, after in changed_files(old, new)
        if path.partition("/")[0] not in ("subconscious", LIMITS_FILE)
    ]


def _blob_id(entry: pygit2.Object | None) -> pygit2.Oid | None:
    return entry.id if isinstance(entry, pygit2.Blob) else None


def chunks_of(path: str, content: bytes) -> list[Chunk]:
    return _in_parts(_items(path, content))


def appended_chunks(last: Chunk, old: bytes, new: bytes) -> list[Chunk] | None:
    """The chunks of a journal record from its `last` indexed one on. None unless it was only appended to."""
    before, after = (files.decode(last.path, content).body for content in (old, new))
    if not after.startswith(before):
        return None
    chunks = _in_parts(_entries(last.path, after[journal_format.start_of_last(before) :], last.item))
    return chunks if last in chunks else None


def _in_parts(items: Iterable[Chunk]) -> list[Chunk]:
    return [
        whole._replace(part=part, text=text)
        for whole in items
        if whole.text.strip()
        for part, text in enumerate(split(mask(clean(whole.text))))
    ]


def split(text: str) -> Iterator[str]:
    """Splits at paragraphs if it can, or else sentences, or else spaces. Nothing is left out."""
    start = 0
    while start < len(text):
        chunk = text[start : start + CHUNK_BYTES].encode()[:CHUNK_BYTES].decode(errors="ignore")
        if start + len(chunk) < len(text):
            breaks = (pattern.match(chunk, len(chunk) // 2) for pattern in _BREAKS)
            chunk = chunk[: next((found.end() for found in breaks if found), None)]
        yield chunk
        start += len(chunk)


def _entries(path: str, body: str, first_item: int) -> Iterator[Chunk]:
    for item, entry in enumerate(journal_format.parse(body), first_item):
        source = _SOURCES.get(entry.role, pb.SOURCE_TOOL)
        ref, conversation, name = map(clean, (entry.message_id, entry.conversation_id, entry.name))
        yield Chunk(path, item, 0, source, ref, conversation, name, entry.created_at, "", entry.text)


def _items(path: str, content: bytes) -> Iterator[Chunk]:
    if passage_id := passages.id_at(path):
        passage = passages.to_passage(passage_id, content)
        tags = json.dumps(list(passage.tags))
        yield Chunk(path, 0, 0, pb.SOURCE_PASSAGE, passage_id, "", "", passage.created_at, tags, passage.text)
        return
    document = files.decode(path, content)
    if journal.is_record(path):
        yield from _entries(path, document.body, 0)
    elif part_at(path):
        # Each piece is a hit of its own.
        for item, text in enumerate(split(document.body)):
            yield Chunk(path, item, 0, pb.SOURCE_DOCUMENT, f"{path}#{item}", "", "", None, "", text)
    elif document.problem != files.NOT_TEXT:
        source = pb.SOURCE_BLOCK if path.startswith("system/") else pb.SOURCE_FILE
        tags = json.dumps([clean(tag) for tag in document.fields.get("tags") or ()])
        yield Chunk(path, 0, 0, source, path, "", "", None, tags, document.body)
