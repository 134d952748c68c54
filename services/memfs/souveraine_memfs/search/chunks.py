"""A repository's files as pieces: stretches of text that are short enough to embed and to quote."""

import hashlib
import json
import re
from collections.abc import Iterator
from typing import NamedTuple

import pygit2

from souveraine.domain.text import clean
from souveraine.v1 import search_pb2 as pb
from souveraine_memfs.content import files, journal, journal_format, passages
from souveraine_memfs.content.root_layout import LIMITS_FILE

CHUNK_BYTES = 1000
_SOURCES = {"user": pb.SOURCE_USER, "assistant": pb.SOURCE_ASSISTANT, "system": pb.SOURCE_SYSTEM}
_BREAKS = [re.compile(rf"(?s).*{end}") for end in (r"\n\n", r"(?:[.!?]\s|[\n。！？])", r"\s")]


class Chunk(NamedTuple):
    """A row of the index."""

    path: str
    item: int
    """Which of the file's messages it belongs to. An item's pieces, joined in order, are its text."""
    part: int
    source: int
    ref: str
    conversation: str
    name: str
    time: float | None
    tags: str
    text: str

    @property
    def spoken(self) -> str:
        """What is embedded."""
        return f"{self.name[:80]}: {self.text}" if self.name else self.text


def hash64(text: str) -> int:
    """A digest that fits SQLite's and numpy's integers."""
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), signed=True)


def changed_paths(old: pygit2.Object | None, new: pygit2.Object | None, path: str = "") -> Iterator[str]:
    """Unlike libgit2's diff, this lets other threads run, and opens no folder that is unchanged."""
    if (old is not None and new is not None and old.id == new.id) or path in ("subconscious", LIMITS_FILE):
        return
    if isinstance(old, pygit2.Blob) or isinstance(new, pygit2.Blob):
        yield path
    before, after = (
        {entry.name: entry for entry in side} if isinstance(side, pygit2.Tree) else {} for side in (old, new)
    )
    for name in sorted(filter(None, before.keys() | after.keys())):
        yield from changed_paths(before.get(name), after.get(name), f"{path}/{name}" if path else name)


def chunks_of(path: str, content: bytes) -> list[Chunk]:
    return [
        whole._replace(part=part, text=text)
        for whole in _items(path, content)
        if whole.text.strip()
        for part, text in enumerate(split(clean(whole.text)))
    ]


def split(text: str) -> Iterator[str]:
    """At paragraphs if it can, or else sentences, or else spaces. Nothing is left out."""
    start = 0
    while start < len(text):
        piece = text[start : start + CHUNK_BYTES].encode()[:CHUNK_BYTES].decode(errors="ignore")
        if start + len(piece) < len(text):
            breaks = (pattern.match(piece, len(piece) // 2) for pattern in _BREAKS)
            piece = piece[: next((found.end() for found in breaks if found), None)]
        yield piece
        start += len(piece)


def _items(path: str, content: bytes) -> Iterator[Chunk]:
    document = files.decode(path, content)
    if journal.is_record(path):
        for item, entry in enumerate(journal_format.parse(document.body)):
            source = _SOURCES.get(entry.role, pb.SOURCE_TOOL)
            ref, conversation, name = map(clean, (entry.message_id, entry.conversation_id, entry.name))
            yield Chunk(path, item, 0, source, ref, conversation, name, entry.created_at, "", entry.text)
    elif passage_id := passages.id_at(path):
        passage = passages.to_passage(passage_id, content)
        tags = json.dumps(list(passage.tags))
        yield Chunk(path, 0, 0, pb.SOURCE_PASSAGE, passage_id, "", "", passage.created_at, tags, passage.text)
    elif document.problem != files.NOT_TEXT:
        source = pb.SOURCE_BLOCK if path.startswith("system/") else pb.SOURCE_FILE
        tags = json.dumps([clean(tag) for tag in document.fields.get("tags") or ()])
        yield Chunk(path, 0, 0, source, path, "", "", None, tags, document.body)
