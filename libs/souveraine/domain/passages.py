"""Where a passage's file is."""

import hashlib

FOLDER = "archive/passages"
SHARED_FOLDER = "archive/shared"
"""In a user's repository. It holds a folder for each archive."""


def folder_of(archive_id: str = "") -> str:
    return f"{SHARED_FOLDER}/{archive_id}" if archive_id else FOLDER


def archive_at(path: str) -> str:
    """Empty for a path outside the shared archives."""
    return path.split("/")[2] if path.startswith(f"{SHARED_FOLDER}/") else ""


def passage_path(passage_id: str, archive_id: str = "") -> str:
    return f"{folder_of(archive_id)}/{hashlib.sha256(passage_id.encode()).hexdigest()[:2]}/{passage_id}.md"
