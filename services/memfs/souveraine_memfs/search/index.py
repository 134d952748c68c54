"""Brings one repository's index up to its head, a short transaction at a time. Everything here blocks."""

import logging
import sqlite3
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pygit2

from souveraine.v1.search_pb2 import SOURCE_TOOL
from souveraine_memfs.content import journal
from souveraine_memfs.search.chunks import (
    BlobChange,
    Chunk,
    appended_chunks,
    changed_blobs,
    chunks_of,
    hash64,
)
from souveraine_memfs.search.cues import cues_of
from souveraine_memfs.search.database import Database, IndexDamaged, State, state_of
from souveraine_memfs.search.words import words_of
from souveraine_memfs.storage.repository import Repo

if TYPE_CHECKING:
    from souveraine_memfs.search.vectors import Vectors

log = logging.getLogger(__name__)

CHUNK_COLUMNS = ", ".join(Chunk._fields)
_INSERT = f"INSERT INTO pieces VALUES (NULL, ?, ?, ?{', ?' * len(Chunk._fields)})"
_LAST_OF_FILE = f"SELECT {CHUNK_COLUMNS} FROM pieces WHERE path = ? ORDER BY item DESC, part DESC LIMIT 1"
_STEP_SECONDS = 0.04
_EMBEDDED_AT_ONCE = 32
_SCANNED_AT_ONCE = 2000


@dataclass(frozen=True)
class Backlog:
    unread: int
    unembedded: int
    model_changed: bool
    beyond_journal: bool
    """Whether anything but the journal is unread."""


@dataclass(frozen=True)
class Batch:
    """The texts that lack a vector, by digest, among the chunks up to `through`."""

    state: State
    through: int
    texts: dict[int, str]


class Index:
    def __init__(self, repo: Repo) -> None:
        self.database = Database(repo.path.with_name("index.sqlite3"))
        self._transition = ("", "", "")
        self._waiting: deque[BlobChange] = deque()
        """The files left to read for `_transition`, which is the index's `birth`, a tree and the next."""

    def read_some(self, repo: Repo) -> bool:
        """Indexes changed files for a short while. Returns whether the keywords have caught up."""
        try:
            return self.database.run(lambda db: self._read_some(db, repo))
        except BaseException:
            self._transition = ("", "", "")
            raise

    def backlog(self, repo: Repo, model: str | None) -> Backlog:
        def count(db: sqlite3.Connection) -> Backlog:
            state = state_of(db)
            unread = 0
            if state.target or state.tree != str(repo.head.tree.id):
                unread = max(1, len(self._waiting))
            beyond_journal = bool(unread) and _differs_beyond_journal(repo, state.tree)
            if model is None:
                return Backlog(unread, 0, False, beyond_journal)
            other = state.model not in ("", model)
            after = 0 if other else state.embedded
            # Ids have few gaps, and counting rows would read them all.
            unembedded = max(0, _last_id(db) - after)
            return Backlog(unread, unembedded, other or state.embedded < state.replaced, beyond_journal)

        return self.database.run(count)

    def next_batch(self, model: str) -> Batch | None:
        def gather(db: sqlite3.Connection) -> Batch | None:
            state = state_of(db)
            if state.model != model:
                state = forget_vectors(db, model, b"")
            through = state.embedded
            texts: dict[int, str] = {}
            rows = db.execute(
                f"SELECT id, digest, digest IN (SELECT digest FROM vectors), {CHUNK_COLUMNS} FROM pieces"
                " WHERE id > ? ORDER BY id LIMIT ?",
                [through, _SCANNED_AT_ONCE],
            )
            while len(texts) < _EMBEDDED_AT_ONCE and (row := rows.fetchone()):
                through, digest, known, *fields = row
                if digest is not None and not known:
                    texts[digest] = Chunk(*fields).embedded_text
            rows.close()
            return Batch(state, through, texts) if through > state.embedded else None

        return self.database.run(gather)

    def store_vectors(self, batch: Batch, vectors: "Vectors | None") -> bool:
        """Returns whether every chunk now has its vector."""

        def store(db: sqlite3.Connection) -> bool:
            state = state_of(db)
            before = batch.state
            if (state.birth, state.probe, state.embedded) != (before.birth, before.probe, before.embedded):
                return False
            if vectors:
                if not state.probe:
                    db.execute("UPDATE state SET probe = ?", [vectors.probe])
                elif not vectors.same_model(state.probe):
                    forget_vectors(db, state.model, vectors.probe)
                    return False
                db.executemany(
                    "INSERT OR IGNORE INTO vectors SELECT digest, ? FROM pieces WHERE digest = ? LIMIT 1",
                    zip(vectors.packed(), batch.texts, strict=True),
                )
            db.execute("UPDATE state SET embedded = ?", [batch.through])
            return batch.through >= _last_id(db)

        return self.database.run(store)

    def _read_some(self, db: sqlite3.Connection, repo: Repo) -> bool:
        state, head = state_of(db), str(repo.head.tree.id)
        if state.tree == head and not state.target:
            return True
        # A transition is finished before the next begins, or a file that changed back would be missed.
        target_id = state.target or head
        if self._transition != (state.birth, state.tree, target_id) or not state.target:
            self._waiting = deque(changed_blobs(_tree(repo, state.tree), _tree(repo, target_id)))
            self._transition = (state.birth, state.tree, target_id)
        deadline = time.monotonic() + _STEP_SECONDS
        while self._waiting and time.monotonic() < deadline:
            _follow(db, repo, self._waiting.popleft())
        reached = (state.tree, target_id) if self._waiting else (target_id, "")
        db.execute("UPDATE state SET tree = ?, target = ?", reached)
        return reached == (head, "")


def forget_vectors(db: sqlite3.Connection, model: str, probe: bytes) -> State:
    if db.execute("DELETE FROM vectors").rowcount:
        log.warning("the embedder changed, so an index is embedded again", extra={"model": model})
    db.execute("UPDATE state SET model = ?, probe = ?, replaced = embedded, embedded = 0", [model, probe])
    return state_of(db)


def _last_id(db: sqlite3.Connection) -> int:
    return int(db.execute("SELECT coalesce(max(id), 0) FROM pieces").fetchone()[0])


def _tree(repo: Repo, tree_id: str) -> pygit2.Tree | None:
    if not tree_id:
        return None
    if not isinstance(tree := repo.git.get(tree_id), pygit2.Tree):
        raise IndexDamaged("it was made from another history")
    return tree


def _differs_beyond_journal(repo: Repo, tree_id: str) -> bool:
    now = {name: object_id for name, _, object_id in repo.head.root if name != "journal"}
    return now != {
        entry.name: entry.id.raw for entry in _tree(repo, tree_id) or () if entry.name != "journal"
    }


def _follow(db: sqlite3.Connection, repo: Repo, change: BlobChange) -> None:
    """Indexes one changed file. Of a journal record that has grown, it reads only the end."""
    path, old, new = change
    if not new:
        return _replace(db, path, [])
    content = repo.git[new].read_raw()
    if old and journal.is_record(path) and (row := db.execute(_LAST_OF_FILE, [path]).fetchone()):
        last = Chunk(*row)
        if (before := repo.git.get(old)) is not None and (
            chunks := appended_chunks(last, before.read_raw(), content)
        ):
            return _replace(db, path, chunks, last.item)
    return _replace(db, path, chunks_of(path, content))


def _replace(db: sqlite3.Connection, path: str, chunks: Sequence[Chunk], first_item: int = 0) -> None:
    rows = db.execute(
        f"SELECT id, digest, {CHUNK_COLUMNS} FROM pieces WHERE path = ? AND item >= ?", [path, first_item]
    )
    stale = {Chunk(*fields): (number, digest) for number, digest, *fields in rows}
    new = [chunk for chunk in chunks if not stale.pop(chunk, None)]
    for chunk, (number, _) in stale.items():
        words = words_of(chunk.text)
        db.execute(
            "INSERT INTO words (words, rowid, text) VALUES ('delete', ?, ?)", [number, " ".join(words)]
        )
        db.execute("DELETE FROM pieces WHERE id = ?", [number])
    for chunk in new:
        words = words_of(chunk.text)
        digest = None if chunk.source == SOURCE_TOOL else hash64(chunk.embedded_text)
        added = db.execute(_INSERT, [digest, len(words), cues_of(chunk.text), *chunk]).lastrowid
        db.execute("INSERT INTO words (rowid, text) VALUES (?, ?)", [added, " ".join(words)])
    if stale:
        db.execute("UPDATE state SET removals = removals + 1")
        db.executemany(
            "DELETE FROM vectors WHERE digest = :digest"
            " AND NOT EXISTS (SELECT 1 FROM pieces WHERE digest = :digest)",
            [{"digest": digest} for _, digest in stale.values()],
        )
