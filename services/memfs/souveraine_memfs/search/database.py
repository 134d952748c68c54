"""The index's SQLite file. All of it is derived from git, so a damaged one is deleted and rebuilt."""

import logging
import sqlite3
import threading
import unicodedata
import uuid
import zlib
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import NamedTuple, TypeVar

from souveraine.errors import Unavailable

log = logging.getLogger(__name__)
T = TypeVar("T")

_SCHEMA = """
CREATE TABLE state (
    birth TEXT, tree TEXT DEFAULT '', target TEXT DEFAULT '', removals INTEGER DEFAULT 0,
    model TEXT DEFAULT '', probe BLOB DEFAULT x'', embedded INTEGER DEFAULT 0, replaced INTEGER DEFAULT 0
);
CREATE TABLE pieces (
    id INTEGER PRIMARY KEY AUTOINCREMENT, digest INTEGER, length INTEGER, cues INTEGER,
    path TEXT, item INTEGER, part INTEGER, source INTEGER, ref TEXT, conversation TEXT, name TEXT,
    time REAL, tags TEXT, text TEXT
);
CREATE INDEX pieces_by_path ON pieces (path, item, part);
CREATE INDEX pieces_by_digest ON pieces (digest);
CREATE INDEX pieces_with_tags ON pieces (tags) WHERE length(tags) > 2;
CREATE TABLE vectors (digest INTEGER PRIMARY KEY, vector BLOB);
CREATE VIRTUAL TABLE words USING fts5 (text, content='', detail=none, columnsize=0, tokenize='porter ascii');
"""
_RULES_VERSION = 3
"""Raise it when text is split into other chunks, words or cues than before."""
_FORMAT = zlib.crc32(f"{_RULES_VERSION}{unicodedata.unidata_version}{_SCHEMA}".encode()) >> 1
_NOT_DAMAGE = {
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_NOMEM,
}


class IndexDamaged(sqlite3.DatabaseError):
    """The index is inconsistent, though SQLite can read it."""


class State(NamedTuple):
    birth: str
    """A random id, new at every rebuild."""
    tree: str
    """The git tree that the chunks reflect."""
    target: str
    """The tree that is partly indexed, if any."""
    removals: int
    model: str
    probe: bytes
    """The model's vectors for fixed sentences, which tell it from another model of the same name."""
    embedded: int
    """Chunks up to this id have their vectors."""
    replaced: int
    """Chunks up to this id lost their vectors to a change of model."""


def state_of(db: sqlite3.Connection) -> State:
    if (row := db.execute("SELECT * FROM state").fetchone()) is None:
        raise IndexDamaged("it has no state")
    return State(*row)


class Database:
    """Opens the file for each transaction, so that idle agents cost nothing and a deletion is noticed."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()

    def run(self, work: Callable[[sqlite3.Connection], T]) -> T:
        with self._lock:
            try:
                return self._transact(work)
            except sqlite3.DatabaseError as error:
                if getattr(error, "sqlite_errorcode", 0) & 0xFF in _NOT_DAMAGE:
                    raise Unavailable(f"cannot use the search index: {error}") from error
                log.warning("rebuilding an index", extra={"index": str(self._path), "cause": str(error)})
                self._unlink()
                return self._transact(work)

    def discard(self) -> None:
        with self._lock:
            self._unlink()

    def _transact(self, work: Callable[[sqlite3.Connection], T]) -> T:
        with closing(sqlite3.connect(self._path)) as db, db:
            db.execute("PRAGMA synchronous = NORMAL")
            found = db.execute("PRAGMA user_version").fetchone()[0]
            if not found:
                db.executescript(f"BEGIN; {_SCHEMA} PRAGMA user_version = {_FORMAT};")
                db.execute("INSERT INTO state (birth) VALUES (?)", [uuid.uuid4().hex])
                db.commit()
            elif found != _FORMAT:
                raise IndexDamaged("another version made it")
            return work(db)

    def _unlink(self) -> None:
        for suffix in ("-journal", ""):
            Path(f"{self._path}{suffix}").unlink(missing_ok=True)
