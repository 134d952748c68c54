"""The names inside a backup, and its manifest. Other paths in it are the same as in a data folder."""

from collections.abc import Callable
from datetime import datetime

from pydantic import BaseModel, Field

Warn = Callable[[str], None]

MANIFEST = "backup.json"
"""Comes last, so that a backup that broke off is never taken for a whole one."""
STORE = "server/database.sqlite3"
"""SQLite, whichever database it came from."""
SECRET = "server/secret"
SEALING_SECRET = "server/sealing-secret"
CONFIG = "config.toml"
SHARDS = "shards"
"""A folder for each memfs shard, by its number."""
FOLDERS = ("workspaces", "skills")
FILES = ("known_hosts", "first-key")


class Manifest(BaseModel):
    format: int = Field(ge=1)
    created_at: datetime
    agents: int
    shards: int
    files: list[str]
    """The operator's single files, which go back to the same paths in the data folder."""
    entries: int
    """The number of entries in the archive before the manifest."""
    faults: list[str] = Field(default_factory=list)
    """What was damaged or missing when the backup was taken."""
