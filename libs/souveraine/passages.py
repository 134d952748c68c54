"""Where a passage's file is."""

import hashlib

FOLDER = "archive/passages"


def passage_path(passage_id: str) -> str:
    return f"{FOLDER}/{hashlib.sha256(passage_id.encode()).hexdigest()[:2]}/{passage_id}.md"
