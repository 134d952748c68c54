"""An index of the operation ids that were carried out. It is rebuilt from commit trailers if lost."""

import logging
import sqlite3
import threading
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import pygit2

from souveraine_memfs.storage.commit_message import check_operation_id, operation_digest, operation_digests_in
from souveraine_memfs.storage.repository import Address, Repo

log = logging.getLogger(__name__)
T = TypeVar("T")

_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS cursors (number INTEGER PRIMARY KEY, repository TEXT UNIQUE, head BLOB);
CREATE TABLE IF NOT EXISTS operations (
    repository INTEGER, digest BLOB, made BLOB, PRIMARY KEY (repository, digest)
) WITHOUT ROWID;
"""


class OperationIndex:
    """Each lookup first reads the commits made since the last, so a crash cannot make it wrong."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()
        try:
            self._db = _connect(path)
        except sqlite3.DatabaseError:
            self._rebuild()

    def commit_of(self, repo: Repo, operation_id: str) -> str | None:
        """The commit that carried the operation out. Call it as the repository's writer."""
        check_operation_id(operation_id)

        def look_up(db: sqlite3.Connection) -> str | None:
            number = self._catch_up(db, repo)
            with self._lock:
                row = db.execute(
                    "SELECT made FROM operations WHERE repository = ? AND digest = ?",
                    (number, operation_digest(operation_id)),
                ).fetchone()
            return row[0].hex() if row else None

        return self._rebuilding_if_damaged(look_up)

    def forget(self, address: Address) -> None:
        self._rebuilding_if_damaged(lambda db: self._forget(db, address))

    def close(self) -> None:
        with self._lock:
            self._db.close()

    def _rebuilding_if_damaged(self, work: Callable[[sqlite3.Connection], T]) -> T:
        db = self._db
        try:
            return work(db)
        except sqlite3.DatabaseError as error:
            with self._lock:
                # Otherwise another thread has closed it, and has begun anew already.
                if db is self._db:
                    if getattr(error, "sqlite_errorcode", 0) & 0xFF not in _DAMAGE:
                        raise
                    db.close()
                    self._rebuild()
            return work(self._db)

    def _rebuild(self) -> None:
        log.warning("the operation lookup is damaged, and will be rebuilt from git")
        for file in self._path.parent.glob(f"{self._path.name}*"):
            file.unlink()
        self._db = _connect(self._path)

    def _forget(self, db: sqlite3.Connection, address: Address) -> None:
        with self._lock, db:
            db.execute(
                "DELETE FROM operations WHERE repository = (SELECT number FROM cursors WHERE repository = ?)",
                (address.folder,),
            )
            db.execute("DELETE FROM cursors WHERE repository = ?", (address.folder,))

    def _catch_up(self, db: sqlite3.Connection, repo: Repo) -> int:
        head, name = repo.head.commit, repo.address.folder
        with self._lock:
            row = db.execute("SELECT number, head FROM cursors WHERE repository = ?", (name,)).fetchone()
        seen = pygit2.Oid(raw=row[1]) if row else None
        if seen == head.id:
            return int(row[0])
        found = [
            (digest, commit.id.raw)
            for commit in self._commits_since(db, repo, seen)
            # Anyone who can push can write a trailer, but cannot sign it.
            if repo.signed(commit)
            for digest in operation_digests_in(commit.message)
        ]
        with self._lock, db:
            [(number,)] = db.execute(
                "INSERT INTO cursors (repository, head) VALUES (?, ?)"
                " ON CONFLICT (repository) DO UPDATE SET head = excluded.head RETURNING number",
                (name, head.id.raw),
            )
            db.executemany(
                "INSERT OR IGNORE INTO operations VALUES (?, ?, ?)", ((number, *each) for each in found)
            )
        return int(number)

    def _commits_since(
        self, db: sqlite3.Connection, repo: Repo, seen: pygit2.Oid | None
    ) -> "list[pygit2.Commit] | pygit2.Walker":
        head = repo.head.commit
        if head.parent_ids == [seen]:
            return [head]
        walker = repo.git.walk(head.id)
        if seen is not None and seen in repo.git and repo.git.descendant_of(head.id, seen):
            walker.hide(seen)
        elif seen is not None:
            # The repository was restored from a backup or rewritten, so what is listed here may be wrong.
            self._forget(db, repo.address)
        return walker


def _connect(path: Path) -> sqlite3.Connection:
    db = sqlite3.connect(path, check_same_thread=False)
    db.executescript(_SCHEMA)
    return db
