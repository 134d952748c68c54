"""The paths of passages, in an agent's memory and in shared archives."""

import hashlib

FOLDER = "archive/passages"
SHARED_FOLDER = "archive/shared"
"""The folder in a user's repository that holds a folder for each archive."""


def folder_of(archive_id: str = "") -> str:
    return f"{SHARED_FOLDER}/{archive_id}" if archive_id else FOLDER


def archive_at(path: str) -> str:
    """The id of the archive that holds a path. It is empty for a path outside the shared archives."""
    return path.split("/")[2] if path.startswith(f"{SHARED_FOLDER}/") else ""


def passage_path(passage_id: str, archive_id: str = "") -> str:
    return f"{folder_of(archive_id)}/{hashlib.sha256(passage_id.encode()).hexdigest()[:2]}/{passage_id}.md"
