"""Converts between a file's bytes and its body and frontmatter."""

import hashlib
import json
import re
from pathlib import PurePosixPath
from typing import Any

from souveraine.domain import frontmatter
from souveraine.domain.frontmatter import MEMORY_KEYS, Document
from souveraine.domain.memory_paths import in_protected_folder
from souveraine.domain.text import clean, clean_json
from souveraine.errors import Invalid, TooLarge
from souveraine.v1.memfs_pb2 import File, Frontmatter, Tags
from souveraine_memfs.content.paths import has_frontmatter

MAX_FILE_BYTES = 8 * 2**20
NOT_TEXT = "the file is not UTF-8 text"

_READ_ONLY_LINE = re.compile(r"^read[-_ ]?only *:(?! *(false|no)\b)", re.IGNORECASE | re.MULTILINE)
_FROM_BLOCK_ID = re.compile(r"Notes on block [0-9a-f]{8}( [0-9a-f]{4}){3} [0-9a-f]{12}")
"""The default description of a shared block's file, which is named by its id. It is hidden from readers."""
_CONFLICT_MARKER = re.compile(rb"^(?:<{7}|>{7}) ", re.MULTILINE)


def version_of(content: bytes) -> str:
    return hashlib.sha1(b"blob %d\0%b" % (len(content), content), usedforsecurity=False).hexdigest()


def decode(path: str, content: bytes) -> Document:
    try:
        text = content.decode()
    except UnicodeDecodeError:
        return Document(content.decode(errors="replace"), problem=NOT_TEXT)
    return frontmatter.parse(text) if has_frontmatter(path) else Document(text)


def is_read_only(document: Document) -> bool:
    if document.problem:
        # A slip elsewhere in the frontmatter must not unlock the file.
        return bool(_READ_ONLY_LINE.search(document.body.partition("\n---")[0]))
    return bool(document.fields.get("read_only"))


def check_no_new_markers(path: str, old: bytes | None, new: bytes | None) -> None:
    if len(_CONFLICT_MARKER.findall(new or b"")) > len(_CONFLICT_MARKER.findall(old or b"")):
        raise Invalid(f"{path} holds conflict markers; settle the conflict, or indent those lines")


def encode(path: str, fields: dict[str, Any], body: str, old: Document) -> bytes:
    if not has_frontmatter(path):
        if fields.get("read_only"):
            raise Invalid(f"{path} has no frontmatter, so it cannot be marked read_only")
        text = body
    elif not fields.get("description", "").strip():
        rest = {key: value for key, value in fields.items() if key != "description"}
        text = frontmatter.render({"description": _description(path), **rest}, body)
    else:
        text = old.header + body if old.header and fields == old.fields else frontmatter.render(fields, body)
    content = text.encode()
    if len(content) > MAX_FILE_BYTES:
        raise TooLarge(f"{path} would have {len(content):,} bytes; a file may have {MAX_FILE_BYTES:,}")
    return content


def _description(path: str) -> str:
    file = PurePosixPath(path)
    topic = file.parent.name if file.name in ("SKILL.md", "MEMORY.md") and file.parent.name else file.stem
    return f"Notes on {re.sub('[-_]+', ' ', topic)}".strip()


def merge_frontmatter(fields: dict[str, Any], update: Frontmatter) -> dict[str, Any]:
    changes: dict[str, Any] = {}
    if update.HasField("description") and update.description.strip():
        changes["description"] = clean(update.description)
    if update.HasField("read_only"):
        changes["read_only"] = update.read_only or None
    if update.HasField("tags"):
        changes["tags"] = [clean(tag) for tag in update.tags.values] or None
    if update.HasField("limit"):
        if update.limit < 0:
            raise Invalid("limit cannot be negative")
        changes["limit"] = update.limit or None
    if update.other:
        changes |= _other_fields(update.other)
    return {
        key: value for key, value in (fields | changes).items() if value is not None or key not in changes
    }


def _other_fields(text: str) -> dict[str, Any]:
    try:
        other = clean_json(json.loads(text, parse_constant=str))
    except (ValueError, RecursionError):
        other = None
    if not isinstance(other, dict):
        raise Invalid("the other frontmatter keys must be a JSON object")
    fields = {frontmatter.canonical_key(key): value for key, value in other.items()}
    if taken := fields.keys() & MEMORY_KEYS:
        raise Invalid(f"{min(taken)} has a field of its own, and cannot be among the other frontmatter keys")
    return fields


def to_file(path: str, content: bytes) -> File:
    document = decode(path, content)
    fields = document.fields
    other = {key: value for key, value in fields.items() if key not in MEMORY_KEYS}
    description = fields.get("description")
    return File(
        path=path,
        body=clean(document.body),
        frontmatter=Frontmatter(
            description=None if _FROM_BLOCK_ID.fullmatch(description or "") else description,
            read_only=fields.get("read_only"),
            limit=fields.get("limit") or None,
            tags=Tags(values=fields["tags"]) if "tags" in fields else None,
            other=json.dumps(other, ensure_ascii=False) if other else None,
        ),
        version=version_of(content),
        problem=document.problem,
        protected=is_read_only(document) or in_protected_folder(path),
    )
