"""What a backup holds. Beside these names, its paths are those of a data folder."""

from datetime import datetime

from pydantic import BaseModel, Field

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
    """How many come before this one."""
    faults: list[str] = Field(default_factory=list)
    """What was damaged or missing when the backup was taken."""
