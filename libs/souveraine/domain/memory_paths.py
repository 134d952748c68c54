"""Paths in a memory: completing a model's path, and the protected folders."""

import re
from pathlib import PurePosixPath

from souveraine.domain.documents.paths import DOCUMENT_FOLDER
from souveraine.errors import Invalid
from souveraine.v1.memfs_pb2 import ACTOR_BELIEF_ENGINE, ACTOR_OPERATOR, ACTOR_SERVER

PROTECTED_FOLDERS = (
    (re.compile(r"system/covenant(/|$)", re.IGNORECASE), {ACTOR_OPERATOR}),
    (re.compile(r"beliefs(/|$)", re.IGNORECASE), {ACTOR_OPERATOR, ACTOR_BELIEF_ENGINE}),
    (re.compile(r"journal/\d{4}-\d\d(/|$)", re.IGNORECASE), {ACTOR_OPERATOR, ACTOR_SERVER}),
    (DOCUMENT_FOLDER, {ACTOR_OPERATOR, ACTOR_SERVER}),
)
"""Each protected folder, with the actors that may write to it."""
_KEPT_SUFFIXES = {".md", ".txt", ".json", ".yaml", ".yml", ".toml", ".csv", ".py", ".sh", ".js", ".ts"}


def in_protected_folder(path: str) -> bool:
    return any(folder.match(path) for folder, _ in PROTECTED_FOLDERS)


def file_path(path: str) -> str:
    """Completes a path from a model, which may leave out `.md` or add a leading slash."""
    path = path.strip().lstrip("/")
    if not path:
        raise Invalid("this command needs a path, such as system/human")
    return path if PurePosixPath(path).suffix.lower() in _KEPT_SUFFIXES else f"{path}.md"
