"""Builds a search's hits from rows of the index: their texts or excerpts, and their neighbours."""

import json
import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass

from souveraine.v1 import search_pb2 as pb
from souveraine_memfs.search import cues
from souveraine_memfs.search.chunks import Chunk
from souveraine_memfs.search.excerpts import excerpt
from souveraine_memfs.search.index import CHUNK_COLUMNS
from souveraine_memfs.search.table import ChunkTable, Mask

_SHORT_WORDS = 20
"""A longer message is understood without its neighbours."""
_LEADING_HITS = 3
"""This many hits get excerpts of twice the size."""


@dataclass(frozen=True)
class HitReader:
    db: sqlite3.Connection
    table: ChunkTable
    request: pb.FindRequest
    scope: pb.Scope
    keywords: Sequence[str]
    allowed: Mask
    """The chunks that pass the request's filters."""

    def hit(self, row: int, rank: int, score: float) -> pb.Hit:
        size = self.request.excerpt_bytes
        hit = self._read(row, 2 * size if rank < _LEADING_HITS else size)
        hit.score = round(score, 4)
        item = int(self.table.item[row])
        for other in self._neighbours(item):
            side = hit.before if other < item else hit.after
            side.append(self._read(int(self.table.items.first_row[other]), size))
        return hit

    def _neighbours(self, item: int) -> list[int]:
        items = self.table.items
        if not self.request.excerpt_bytes or items.source[item] > pb.SOURCE_TOOL:
            return []
        if count := self.request.around:
            near = range(max(0, item - count), min(len(items), item + count + 1))
            in_thread = (
                other for other in near if other != item and items.thread[other] == items.thread[item]
            )
            return [other for other in in_thread if items.source[other] != pb.SOURCE_SYSTEM]
        if items.length[item] > _SHORT_WORDS:
            return []
        # A short answer needs its question, and a short question its answer.
        before, after = int(items.before[item]), int(items.after[item])
        return [
            other
            for other, question in ((before, before), (after, item))
            if other < len(items)
            and items.cues[question] & cues.IS_QUESTION
            and self.allowed[items.first_row[other]]
        ]

    def _read(self, row: int, size: int) -> pb.Hit:
        number = int(self.table["id"][row])
        chunk = Chunk(
            *self.db.execute(f"SELECT {CHUNK_COLUMNS} FROM pieces WHERE id = ?", [number]).fetchone()
        )
        return pb.Hit(
            repository=self.scope.repository,
            source=pb.Source.ValueType(chunk.source),
            id=chunk.ref,
            path=chunk.path,
            conversation_id=chunk.conversation,
            name=chunk.name,
            text=chunk.text if chunk.source > pb.SOURCE_PASSAGE else self._text(chunk, size),
            tags=json.loads(chunk.tags or "[]"),
            created_at=chunk.time,
        )

    def _text(self, chunk: Chunk, size: int) -> str:
        found = self.db.execute(
            "SELECT text FROM pieces WHERE path = ? AND item = ? ORDER BY part", chunk[:2]
        )
        parts = [part for (part,) in found]
        text, start = "".join(parts), sum(map(len, parts[: chunk.part]))
        return excerpt(text, slice(start, start + len(chunk.text)), self.keywords, size) if size else text
