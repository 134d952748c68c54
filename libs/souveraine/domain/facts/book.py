"""`FactBook`: all of an agent's facts as read from one commit, and the changes made to them since."""

import copy
import re
from collections.abc import Collection, Iterable

from souveraine.domain.blocks import blocks_in, label_groups, locate_block, path_of
from souveraine.domain.facts import lines
from souveraine.domain.facts.lines import Fact, Record, Status
from souveraine.v1.memfs_pb2 import Change, File

_NOT_ABOUT_THE_USER = ("subconscious",)
_NO_RECORD = Record()


class FactBook:
    """Give it the files that match `BLOCK_PATTERNS` and `lines.PATTERNS`. Other files count as notes.

    The facts in `hidden` files, which the constitution keeps from models, are neither listed nor moved.
    """

    def __init__(self, files: Iterable[File], hidden: Collection[str] = ()) -> None:
        self.hidden = hidden
        self.files = {file.path: file for file in files}
        self.home = locate_block(path_of("human"), self.files)
        """The block that takes new facts."""
        blocks = blocks_in(self.files.values())
        self.block_paths = {file.path for file in blocks.values()} | {self.home}
        self._skipped = {blocks[label].path for label in label_groups(blocks)[0]}
        self._skipped |= {blocks[label].path for label in _NOT_ABOUT_THE_USER if label in blocks}
        self._lines = {path: re.findall(r"[^\n]*\n|[^\n]+", file.body) for path, file in self.files.items()}
        self._records: dict[str, Record] = {}
        for path, file in self.files.items():
            if holds_records(path):
                self._records.update(lines.read_records(file.body))
        self._changed_records: set[str] = set()
        self._parsed: dict[tuple[str, str], Fact] = {}

    @property
    def facts(self) -> list[Fact]:
        """In the order of their files."""
        return [fact for fact in self.all_facts if fact.path not in self.hidden]

    @property
    def all_facts(self) -> list[Fact]:
        """With the hidden ones. In a notes file, only the dated lines are facts."""
        found: list[Fact] = []
        for path, held in self._lines.items():
            if self._holds_facts(path):
                facts = (self._fact(path, line) for line in held if lines.holds_a_fact(line))
                found += (fact for fact in facts if fact.day or not self.is_note(path))
        return found

    @property
    def outdated(self) -> list[Fact]:
        """The facts that stopped being true, unless they are true again."""
        current = {fact.text for fact in self.all_facts if fact.is_current}
        return [fact for fact in self.facts if fact.outdated_since and fact.text not in current]

    @property
    def note_paths(self) -> list[str]:
        return [line.removeprefix("- ").strip() for line in self._lines.get(lines.NOTES_INDEX, ())]

    def is_note(self, path: str) -> bool:
        return not (path in self.block_paths or path.startswith((lines.ARCHIVE_FOLDER, "subconscious/")))

    def is_protected(self, path: str) -> bool:
        return path in self.files and self.files[path].protected

    def copy(self) -> "FactBook":
        """A book whose further changes leave this one as it is."""
        other = copy.copy(self)
        other._lines = {path: [*held] for path, held in self._lines.items()}
        other._records, other._changed_records = {**self._records}, {*self._changed_records}
        return other

    def with_id(self, fact_id: str) -> list[Fact]:
        """More than one if the same line is there twice."""
        return [fact for fact in self.facts if fact.id == fact_id]

    def status_in(self, path: str) -> Status:
        if path in self.block_paths:
            return "active"
        if path == lines.SUGGESTIONS:
            return "suggested"
        return "retired" if path.startswith(f"{lines.RETIRED_FOLDER}/") else "archived"

    def body(self, path: str) -> str:
        return "".join(self._lines.get(path, ()))

    def put(self, path: str, line: str, record: Record, *, instead_of: Fact | None = None) -> Fact:
        """Adds a line at the end of the file, or in the place of another of its lines."""
        held = self._lines.setdefault(path, [])
        if instead_of:
            held[self._index(instead_of)] = line.rstrip("\n") + _ending(instead_of.line)
        else:
            if held and not held[-1].endswith("\n"):
                held[-1] += "\n"
            held.append(line)
        if self.is_note(path) and path not in self.note_paths:
            self._lines[lines.NOTES_INDEX] = [f"- {each}\n" for each in (*self.note_paths, path)]
        fact = Fact(path, line, self.status_in(path), record)
        self.set_record(fact, record)
        return fact

    def remove(self, fact: Fact) -> None:
        del self._lines[fact.path][self._index(fact)]

    def set_record(self, fact: Fact, record: Record) -> None:
        self._records[fact.id] = record
        self._changed_records.add(lines.record_path(fact.id))

    def changes(self) -> list[Change]:
        """Each holds only for the version that was read, so an edit made meanwhile causes a conflict."""
        bodies = {path: self.body(path) for path in self._lines}
        # Records of facts that are gone go too.
        kept = sorted({fact.id for fact in self.all_facts} & self._records.keys())
        for path in sorted(self._changed_records):
            mine = (each for each in kept if lines.record_path(each) == path)
            bodies[path] = "".join(lines.record_line(each, self._records[each]) for each in mine)
        return [
            Change(path=path, write=body, if_version=file.version)
            for path, body in bodies.items()
            if body != (file := self.files.get(path) or File()).body
        ]

    def _fact(self, path: str, line: str) -> Fact:
        fact = self._parsed.get((path, line)) or Fact(path, line, self.status_in(path))
        if (record := self._records.get(fact.id, _NO_RECORD)) != fact.record:
            fact = Fact(path, line, fact.status, record)
        self._parsed[path, line] = fact
        return fact

    def _index(self, fact: Fact) -> int:
        return [line.rstrip("\n") for line in self._lines[fact.path]].index(fact.line.rstrip("\n"))

    def _holds_facts(self, path: str) -> bool:
        unreadable = path in self.files and self.files[path].problem
        return not (unreadable or path in self._skipped or holds_records(path))


def holds_records(path: str) -> bool:
    return path.startswith(f"{lines.RECORDS_FOLDER}/")


def _ending(line: str) -> str:
    return line[len(line.rstrip("\r\n")) :]
