"""How a memory path is read, and which folders only some may write to."""

import re
from pathlib import PurePosixPath

from souveraine.errors import Invalid
from souveraine.v1.memfs_pb2 import ACTOR_BELIEF_ENGINE, ACTOR_OPERATOR, ACTOR_SERVER

PROTECTED_FOLDERS = (
    (re.compile(r"system/covenant(/|$)", re.IGNORECASE), {ACTOR_OPERATOR}),
    (re.compile(r"beliefs(/|$)", re.IGNORECASE), {ACTOR_OPERATOR, ACTOR_BELIEF_ENGINE}),
    (re.compile(r"journal/\d{4}-\d\d(/|$)", re.IGNORECASE), {ACTOR_OPERATOR, ACTOR_SERVER}),
)
"""Each with its writers."""
_KEPT_SUFFIXES = {".md", ".txt", ".json", ".yaml", ".yml", ".toml", ".csv", ".py", ".sh", ".js", ".ts"}


def in_protected_folder(path: str) -> bool:
    return any(folder.match(path) for folder, _ in PROTECTED_FOLDERS)


def file_path(path: str) -> str:
    """Models leave out `.md` and add leading slashes."""
    path = path.strip().lstrip("/")
    if not path:
        raise Invalid("this command needs a path, such as system/human")
    return path if PurePosixPath(path).suffix.lower() in _KEPT_SUFFIXES else f"{path}.md"
