"""`ChunkTable`: what ranking needs of an index's chunks, as numpy arrays that are updated by differences."""

import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from souveraine.v1.search_pb2 import SOURCE_ASSISTANT, SOURCE_TOOL, SOURCE_USER
from souveraine_memfs.search.chunks import hash64
from souveraine_memfs.search.database import IndexDamaged, State
from souveraine_memfs.search.vectors import Floats
from souveraine_memfs.search.words import words_of

Rows = NDArray[np.intp]
Mask = NDArray[np.bool_]

SESSION_GAP_SECONDS = 3600
_BLOCK = 512
"""Vectors are kept and multiplied in blocks that fit the processor's cache."""
_COLUMNS = {
    "id": np.int64,
    "source": np.int8,
    "ref": np.int64,
    "thread": np.int64,
    "speaker": np.int32,
    "time": np.float64,
    "place": np.int64,
    "length": np.float32,
    "cues": np.int8,
}


@dataclass(frozen=True)
class Items:
    """The whole messages, passages and files, thread by thread and in the order of time."""

    first_row: Rows
    source: NDArray[np.int8]
    length: Floats
    """In words."""
    cues: NDArray[np.int8]
    thread: Rows
    """Numbered from 0. A conversation's tool calls and results are a thread of their own."""
    session: Rows
    """A stretch of a thread with no long gap."""
    before: Rows
    after: Rows
    """The neighbours within the session. The place past the last item stands for none."""

    def __len__(self) -> int:
        return len(self.first_row)

    @cached_property
    def wordiness(self) -> Floats:
        """For an assistant's message, how many times longer its thread's are than the user's. Else 0."""

        def usual_length(source: int) -> Floats:
            theirs = self.source == source
            counts = np.bincount(self.thread, theirs).clip(min=1)
            return np.asarray(np.bincount(self.thread, self.length * theirs) / counts, np.float32)

        ratio = usual_length(SOURCE_ASSISTANT) / usual_length(SOURCE_USER).clip(min=1)
        return np.where(self.source == SOURCE_ASSISTANT, ratio[self.thread], np.float32(0))


class ChunkTable:
    """Rows are in the order of the chunks' ids, which differs between rebuilds: no result depends on it."""

    def __init__(self) -> None:
        self._state: State | None = None
        self._clear()

    def __len__(self) -> int:
        return len(self["id"])

    def __getitem__(self, column: str) -> NDArray[Any]:
        return self._columns[column]

    @property
    def size(self) -> int:
        """In bytes, roughly."""
        return 10_000 + 120 * len(self) + sum(block.nbytes for block in self._blocks)

    def follow(self, db: sqlite3.Connection, state: State) -> None:
        known, self._state = self._state, None
        if known is None or known.birth != state.birth:
            self._clear()
        elif known.probe != state.probe or known.embedded > state.embedded:
            self._clear_vectors()
        removed = known is not None and known.removals != state.removals and self._drop_removed(db)
        if self._add_new(db) or removed:
            self._link()
        self._add_vectors(db, state)
        self._state = state

    def rows_of(self, db: sqlite3.Connection, selecting: str, values: Sequence[object] = ()) -> Rows:
        """The rows of the ids that a query selects. One string reaches Python faster than many rows."""
        (joined,) = db.execute(f"SELECT group_concat(id) FROM ({selecting})", values).fetchone()
        ids = np.fromstring(joined or "", np.int64, sep=",")
        rows = np.searchsorted(self["id"], ids)
        if len(rows) and (rows.max() >= len(self) or (self["id"][rows] != ids).any()):
            raise IndexDamaged("its words and its pieces disagree")
        return rows

    def mask(self, rows: Rows) -> Mask:
        mask = np.zeros(len(self), np.bool_)
        mask[rows] = True
        return mask

    def similarities(self, query: Floats) -> Floats:
        """Cosines, and NaN where there is no vector."""
        products = [block.astype(np.float32) @ query for block in self._blocks]
        found = np.full(len(self), np.nan, np.float32)
        if products:
            found[: len(self._norms)] = np.concatenate(products) / self._norms
        # The order of the rows can change the last bits of a product.
        return found.round(4)

    def _clear(self) -> None:
        self._columns = {name: np.empty(0, kind) for name, kind in _COLUMNS.items()}
        self._speakers: dict[str, int] = {}
        self.names: dict[str, list[int]] = {}
        """The speakers that a word may name."""
        self._clear_vectors()
        self._link()

    def _clear_vectors(self) -> None:
        self._blocks: list[NDArray[np.int8]] = []
        self._norms: Floats = np.empty(0, np.float32)

    def _drop_removed(self, db: sqlite3.Connection) -> bool:
        (joined,) = db.execute("SELECT group_concat(id) FROM pieces INDEXED BY pieces_by_digest").fetchone()
        kept = np.isin(self["id"], np.fromstring(joined or "", np.int64, sep=","))
        self._columns = {name: column[kept] for name, column in self._columns.items()}
        self._norms = self._norms[kept[: len(self._norms)]]
        start = 0
        for number, block in enumerate(self._blocks):
            if not (staying := kept[start : start + len(block)]).all():
                self._blocks[number] = block[staying]
            start += len(block)
        self._blocks = [block for block in self._blocks if len(block)]
        return not kept.all()

    def _add_new(self, db: sqlite3.Connection) -> bool:
        found = db.execute(
            "SELECT id, source, ref, conversation, name, time, path, item, part, length, cues"
            " FROM pieces WHERE id > ? ORDER BY id",
            [int(self["id"][-1]) if len(self) else 0],
        )
        thread_of, place_of = lru_cache(256)(hash64), lru_cache(256)(_file_place)
        chunks = []
        while rows := found.fetchmany(2000):
            values = [
                (
                    number,
                    source,
                    hash64(ref),
                    thread_of(conversation or path),
                    self._speaker_id(name) if source < SOURCE_TOOL else -1,
                    -np.inf if time is None else time,
                    place_of(path) << 36 | item << 16 | part,
                    length,
                    cues,
                )
                for number, source, ref, conversation, name, time, path, item, part, length, cues in rows
            ]
            chunks.append(np.array(values, list(_COLUMNS.items())))
        if chunks:
            self._columns = {
                name: np.concatenate([self[name], *(chunk[name] for chunk in chunks)]) for name in _COLUMNS
            }
        return bool(chunks)

    def _speaker_id(self, name: str) -> int:
        if name not in self._speakers:
            self._speakers[name] = len(self._speakers)
            for word in words_of(name):
                self.names.setdefault(word, []).append(self._speakers[name])
        return self._speakers[name]

    def _link(self) -> None:
        """Groups the chunks into `items`. `item` gives each row's place among them."""
        tool = self["source"] == SOURCE_TOOL
        order = np.lexsort((self["place"], self["time"], self["thread"], tool))
        new_thread = _changes(self["thread"][order]) | _changes(tool[order])
        new_item = new_thread | _changes(self["ref"][order])
        starts = np.flatnonzero(new_item)
        self.item: Rows = np.empty(len(self), np.intp)
        self.item[order] = np.cumsum(new_item) - 1
        first_row, count = order[starts], len(starts)
        gaps = np.diff(self["time"][first_row].clip(min=-1e15), prepend=0)
        new_session = new_thread[starts] | (gaps >= SESSION_GAP_SECONDS)
        followers = np.flatnonzero(~new_session)
        before, after = np.full(count + 1, count), np.full(count + 1, count)
        before[followers], after[followers - 1] = followers - 1, followers
        self.items = Items(
            first_row=first_row,
            source=self["source"][first_row],
            length=np.add.reduceat(self["length"][order], starts),
            cues=np.bitwise_or.reduceat(self["cues"][order], starts),
            thread=np.cumsum(new_thread[starts]) - 1,
            session=np.cumsum(new_session) - 1,
            before=before,
            after=after,
        )

    def _add_vectors(self, db: sqlite3.Connection, state: State) -> None:
        dimensions, done = len(state.probe) // 8, len(self._norms)
        if not dimensions:
            return
        found = db.execute(
            "SELECT coalesce(vector, zeroblob(?)) FROM pieces LEFT JOIN vectors USING (digest)"
            " WHERE id > ? AND id <= ? ORDER BY id",
            [dimensions, int(self["id"][done - 1]) if done else 0, state.embedded],
        )
        norms = [self._norms]
        while rows := found.fetchmany(_BLOCK):
            packed = b"".join(vector for (vector,) in rows)
            if len(packed) != len(rows) * dimensions:
                raise IndexDamaged("its vectors differ in length")
            block = np.frombuffer(packed, np.int8).reshape(len(rows), dimensions)
            norm = np.linalg.norm(block.astype(np.float32), axis=1)
            norms.append(np.where(norm > 0, norm, np.float32(np.nan)))
            if self._blocks and len(self._blocks[-1]) + len(block) <= _BLOCK:
                block = np.concatenate([self._blocks.pop(), block])
            self._blocks.append(block)
        self._norms = np.concatenate(norms)


def _changes(values: NDArray[Any]) -> Mask:
    """Which values differ from the one before. The first does."""
    changes = np.ones(len(values), np.bool_)
    changes[1:] = values[1:] != values[:-1]
    return changes


def _file_place(path: str) -> int:
    """Orders the parts of a day's journal."""
    stem = path.rpartition("/")[2].removesuffix(".md")
    return int(stem[-7:]) if stem.isdecimal() else 0
