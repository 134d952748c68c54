"""Appends to and deletes from the journal. `journal/2026-05/06/0001.md` is the first part of that day.

An append rewrites only the day's last part, which is small. From the hundredth on, parts are grouped by
hundreds, as in `journal/2026-05/06/0100/0142.md`, so that no folder grows large.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import date
from functools import lru_cache

import pygit2

from souveraine.domain import frontmatter
from souveraine.v1.memfs_pb2 import JournalBatch
from souveraine_memfs.content import journal_format, root_layout
from souveraine_memfs.content.draft import Draft, subtree
from souveraine_memfs.content.globs import compile_globs
from souveraine_memfs.content.journal_format import Entry

PART_BYTES = 32 * 1024
_GROUP = 100
_RECORD = re.compile(r"journal/\d{4}-\d\d/\d\d/(\d+/)?\d+\.md")


def is_record(path: str) -> bool:
    """Whether only the server writes this file. Other files under journal/ are notes, whatever they hold."""
    return bool(_RECORD.fullmatch(path))


def append(draft: Draft, batches: Iterable[JournalBatch]) -> None:
    days: dict[date, list[tuple[Entry, bool]]] = defaultdict(list)
    for batch in batches:
        for entry in (entry for message in batch.messages for entry in journal_format.entries_of(message)):
            days[journal_format.utc(entry.created_at).date()].append((entry, batch.copies))
    for day, offered in days.items():
        if entries := [journal_format.render(entry).encode() for entry in _new_among(draft, day, offered)]:
            _append_to_day(draft, day, entries)


def _new_among(draft: Draft, day: date, offered: list[tuple[Entry, bool]]) -> Iterator[Entry]:
    """Drops each entry that is marked as a copy if one with its time, role and text is recorded."""
    has_copies = any(is_copy for _, is_copy in offered)
    held = {(e.created_at, e.role, e.text) for e in _entries_on(draft, day)} if has_copies else set()
    for entry, is_copy in offered:
        likeness = (entry.created_at, entry.role, entry.text)
        if not (is_copy and likeness in held):
            held.add(likeness)
            yield entry


def _entries_on(draft: Draft, day: date) -> Iterator[Entry]:
    if (folder := subtree(draft.base, _folder_of(day))) is not None:
        for _, blob in compile_globs(("**",)).find(folder):
            yield from journal_format.parse(blob.data.decode(errors="replace"))


def _folder_of(day: date) -> str:
    return f"journal/{day.isoformat()[:7]}/{day.day:02}"


def forget(draft: Draft, conversation_id: str) -> None:
    journal = subtree(draft.base, "journal")
    if journal is None:
        return
    # The longest run of the id that JSON leaves as it is, to pass over most parts unparsed.
    hint = max(re.split(r"[^\w-]", conversation_id), key=len).encode()
    for path, blob in compile_globs(("**",)).find(journal, "journal/"):
        if is_record(path) and hint in blob.data:
            document = frontmatter.parse(blob.data.decode(errors="replace"))
            body = journal_format.without_conversation(document.body, conversation_id)
            if body != document.body:
                header = document.header or frontmatter.render(document.fields, "")
                draft.put(path, (header + body).encode() if body else None)


def _append_to_day(draft: Draft, day: date, entries: list[bytes]) -> None:
    folder = _folder_of(day)
    number = max(1, _last_part(subtree(draft.base, folder)))
    header = _header(day)
    if root_layout.applies(draft):
        # Named for its day, so that all the day's parts begin alike.
        header = root_layout.conformed(f"{folder}/{day}.md", header)
    part = bytearray(draft.get(_part_path(folder, number)) or header)
    # A part that an operator saved in another form is left as it is.
    edited = not (part.startswith(header) and part.endswith(b"\n"))
    for entry in entries:
        if edited or (part != header and len(part) + len(entry) > PART_BYTES):
            draft.put(_part_path(folder, number), bytes(part))
            number, part, edited = number + 1, bytearray(header), False
        part += entry
    draft.put(_part_path(folder, number), bytes(part))


@lru_cache(4)
def _header(day: date) -> bytes:
    return frontmatter.render({"description": f"What was said on {day} (UTC)"}, "").encode()


def _part_path(folder: str, number: int) -> str:
    group = f"{number - number % _GROUP:04}/" if number >= _GROUP else ""
    return f"{folder}/{group}{number:04}.md"


def _last_part(folder: pygit2.Tree | None) -> int:
    numbered = {
        int(stem): entry
        for entry in folder or ()
        if (stem := (entry.name or "").removesuffix(".md")).isdecimal()
    }
    last = max(numbered, default=0)
    group = numbered.get(last)
    return max(last, _last_part(group)) if isinstance(group, pygit2.Tree) else last
