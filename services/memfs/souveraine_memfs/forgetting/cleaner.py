"""`Cleaner`: takes a selection out of one file at a time, and leaves each valid for its reader."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from souveraine.domain import frontmatter, inbox, schedules
from souveraine.domain.beliefs import belief
from souveraine.domain.documents.paths import part_at
from souveraine.domain.facts import lines as facts
from souveraine.domain.frontmatter import Document, bare_key
from souveraine.errors import Invalid, TooLarge
from souveraine.v1.memfs_pb2 import File
from souveraine_memfs.content import files, journal, journal_format, passages, root_layout
from souveraine_memfs.content.file_checks import check_readable
from souveraine_memfs.content.journal_format import Entry
from souveraine_memfs.forgetting.selection import Selection

_SETTINGS = {
    "": "readonly limit createdat",
    schedules.FOLDER: "kind schedule timezone tz enabled disabled paused urgency source role maxsteps "
    "conversationid",
    belief.FOLDER: "valence confidence reinforcedat date reviewedat updatedat score credibility sourcetype "
    "sourceid digest",
}
"""The frontmatter keys, by folder, whose values are the server's settings and not anyone's words."""
_LINE_FORMATS = (".jsonl", ".ndjson", ".csv", ".tsv", ".yaml", ".yml", ".toml", ".py", ".sh", ".js", ".ts")
_RECORD_START = re.compile(r"^(?=##+[ \t])", re.MULTILINE)
_RECORD_SOURCE = re.compile(r"^\s*[-*+]\s+source_id\s*:\s*(\S+)", re.MULTILINE | re.IGNORECASE)
_FACT_ID = re.compile(r" (fact-[0-9a-f]+)\b")


def holds_fact_records(path: str) -> bool:
    return path.startswith(f"{facts.RECORDS_FOLDER}/")


class Cleaner:
    """Give it a tree's fact records last, since they go with the facts that it has removed."""

    def __init__(self, selection: Selection) -> None:
        self.selection = selection
        self._redaction = selection.redaction
        self._gone_facts: set[str] = set()

    def cleaned(self, path: str, content: bytes) -> bytes | None:
        """The file's new content, which may be the same. None removes the file."""
        if not self.selection.covers(path) or path == root_layout.LIMITS_FILE:
            return content
        if self._goes_whole(path):
            return None
        text = content.decode(errors="replace")
        if holds_fact_records(path):
            kept = self._notes_index(text) if path == facts.NOTES_INDEX else self._fact_records(text)
            return content if kept == text else kept.encode()
        if not journal.is_record(path) and not _is_text(content):
            return None if self.holds_text(content) else content
        if not (self._redaction.matches(text) or self._cites_message(path, text)):
            return content
        try:
            new = self._document(path, files.decode(path, text.encode()))
        except (Invalid, TooLarge):  # Frontmatter that cannot be written back.
            return None
        if new is None or (_is_readable(path, content) and not _is_readable(path, new)):
            return None
        return new

    def holds_text(self, content: bytes) -> bool:
        encodings = ("utf-8",) if _is_text(content) else ("utf-8", "cp1252", "utf-16-le", "utf-16-be")
        return any(self._redaction.matches(content.decode(each, errors="replace")) for each in encodings)

    def _goes_whole(self, path: str) -> bool:
        """A belief or a schedule is known by its name, so under another it would count as new."""
        if self.selection.passage_ids and passages.id_at(path) in self.selection.passage_ids:
            return True
        if (part := part_at(path)) and part[0] in self.selection.document_ids:
            return True
        return path.partition("/")[0] in (belief.FOLDER, schedules.FOLDER) and self.selection.names_it(path)

    def _cites_message(self, path: str, text: str) -> bool:
        ids = self.selection.message_ids
        if ids and journal.is_record(path):
            return not ids.isdisjoint(journal_format.message_ids(text))
        return path.startswith(f"{belief.FOLDER}/") and "source_id" in text and any(i in text for i in ids)

    def _document(self, path: str, old: Document) -> bytes | None:
        if (
            path.startswith(f"{belief.FOLDER}/")
            and str(old.fields.get("source_id")) in self.selection.message_ids
        ):
            return None
        body = self._body(path, old.body)
        if journal.is_record(path):
            return (_header(old) + body).encode() if body else None
        self._note_gone_facts(path, old.body, body)
        if body != old.body and not body.strip() and passages.id_at(path):
            return None
        if not (old.header or old.fields):
            return body.encode()
        fields = self._fields(path, old.fields)
        # The header as written may hold a match in a comment.
        if fields == old.fields and old.header and not self._redaction.matches(old.header):
            return (old.header + body).encode()
        is_folded = "name" in fields and "description" in fields and old.header.count("\n") == 4
        return frontmatter.render(frontmatter.fold_into_name(fields) if is_folded else fields, body).encode()

    def _body(self, path: str, body: str) -> str:
        if journal.is_record(path):
            return journal_format.rewritten(body, self._entry, self._redaction.remove)
        if path in inbox.FILES:
            box = inbox.parse_inbox([File(path=path, body=body)])[path]
            body = box.rewritten([item for item in box.items if self._redaction.matches(item.content)], ())
        elif path.startswith(f"{belief.FOLDER}/") and path != belief.STRONGEST_BELIEFS:
            opening, *records = _RECORD_START.split(body)
            body = self._redaction.remove(opening) + "".join(filter(self._keeps_record, records))
        return self._remover(path)(body)

    def _remover(self, path: str) -> Callable[[str], str]:
        by_line = path.startswith((facts.ARCHIVE_FOLDER, belief.STRONGEST_BELIEFS))
        by_line |= path.lower().endswith(_LINE_FORMATS)
        return self._redaction.remove_lines if by_line else self._redaction.remove

    def _entry(self, entry: Entry) -> Entry | None:
        text = self._redaction.remove(entry.text)
        if entry.message_id in self.selection.message_ids or (entry.text and not text):
            return None
        return replace(entry, text=text, name="" if self._redaction.matches(entry.name) else entry.name)

    def _keeps_record(self, record: str) -> bool:
        sources = _RECORD_SOURCE.findall(record)
        return self.selection.message_ids.isdisjoint(sources) and not self._redaction.matches(record)

    def _fields(self, path: str, fields: dict[str, Any]) -> dict[str, Any]:
        settings = f"{_SETTINGS['']} {_SETTINGS.get(path.partition('/')[0], '')}".split()
        kept = {}
        for key, value in fields.items():
            if bare_key(key) in settings:
                kept[key] = value
            elif key == "name" and self._redaction.matches_name(str(value)):
                kept[key] = self.selection.stand_in(path)
            elif key == "description":
                kept[key] = (value and self._description(value)) or "Notes"
            elif key in ("name", "tags") or not self._redaction.matches(key):
                kept[key] = self._redaction.remove_from_json(value)
        return kept

    def _description(self, text: str) -> str:
        # A default description spells out the file's name.
        cleaned = self._redaction.remove(text)
        return "" if self._redaction.matches_name(cleaned) else cleaned

    def _note_gone_facts(self, path: str, old: str, new: str) -> None:
        gone = set(old.split("\n")) - set(new.split("\n"))
        self._gone_facts.update(facts.Fact(path, line, "active").id for line in gone)

    def _notes_index(self, text: str) -> str:
        return re.sub(r"(?m)^- (.+)", lambda line: f"- {self.selection.new_path(line[1])}", text)

    def _fact_records(self, text: str) -> str:
        kept = []
        for line in text.splitlines(keepends=True):
            own = _FACT_ID.match(line, 1)
            if not (own and own[1] in self._gone_facts):
                line = _FACT_ID.sub(lambda each: "" if each[1] in self._gone_facts else each[0], line)
                kept.append(line)
        return "".join(kept)


def _header(document: Document) -> str:
    return document.header or (frontmatter.render(document.fields, "") if document.fields else "")


def _is_text(content: bytes) -> bool:
    try:
        return "\0" not in content.decode()
    except UnicodeDecodeError:
        return False


def _is_readable(path: str, content: bytes) -> bool:
    try:
        check_readable(path, content)
    except Invalid:
        return False
    return True
