"""Keeps a memory that has a root `MEMORY.md` in the form that Letta Code's commit hook demands.

The hook looks at the whole tree, so one file of the server's in another form would block every commit.
"""

import json
from pathlib import PurePosixPath

import pygit2

from souveraine.domain import frontmatter
from souveraine.domain.blocks import ROOT_INDEX
from souveraine_memfs.content import files
from souveraine_memfs.content.draft import Draft
from souveraine_memfs.content.outline import BUSY_FOLDERS
from souveraine_memfs.content.paths import MAX_DEPTH

LIMITS_FILE = ".memfs.config.json"
_LIMITS = {
    "version": 1,
    "maxDepth": MAX_DEPTH,
    "fileCharacterLimits": [
        {"pattern": f"{folder}/**", "maxCharacters": None} for folder in sorted({*BUSY_FOLDERS, "schedules"})
    ],
}


def applies(draft: Draft) -> bool:
    return draft.get(ROOT_INDEX) is not None


def conform(draft: Draft) -> None:
    """Rewrites the draft's Markdown files, and gives each of their folders an index."""
    if not applies(draft):
        return
    if draft.get(LIMITS_FILE) is None and not draft.is_folder(LIMITS_FILE):
        draft.put(LIMITS_FILE, f"{json.dumps(_LIMITS, indent=2)}\n".encode())
    for path, content in list(draft.written()):
        if path.endswith(".md") and not path.startswith("skills/"):
            draft.put(path, conformed(path, content))
            for folder in PurePosixPath(path).parents[:-1]:
                if draft.get(index := f"{folder}/{ROOT_INDEX}") is None:
                    draft.put(index, b"")


def conformed(path: str, content: bytes) -> bytes:
    document, file = files.decode(path, content), PurePosixPath(path)
    if document.problem or path == ROOT_INDEX:
        return content
    if file.name == ROOT_INDEX:
        return content if files.is_read_only(document) else document.body.encode()
    fields = {"name": file.stem, "description": file.stem} | document.fields
    if fields == document.fields and len(fields) == 2:
        return content
    return frontmatter.render(frontmatter.fold_into_name(fields), document.body).encode()


def is_blank_index(path: str, blob: pygit2.Blob) -> bool:
    """Whether this is an empty index that exists only for the hook, and so is not read as content."""
    return path.endswith(f"/{ROOT_INDEX}") and not blob.size
