"""`FactBook`: all of an agent's facts as read from one commit, and the changes made to them since."""

import re
from collections.abc import Iterable
from dataclasses import replace

from souveraine.domain.blocks import blocks_in, home_of, label_groups, path_of
from souveraine.domain.facts import lines
from souveraine.domain.facts.lines import Fact, Record, Status
from souveraine.v1.memfs_pb2 import Change, File

_NOT_ABOUT_THE_USER = ("subconscious",)


class FactBook:
    """Give it the files that match `BLOCK_PATTERNS` and `lines.PATTERNS`. Other files count as notes."""

    def __init__(self, files: Iterable[File]) -> None:
        self.files = {file.path: file for file in files}
        self.home = home_of(path_of("human"), self.files)
        """The block that takes new facts."""
        blocks = blocks_in(self.files.values())
        self.block_paths = {file.path for file in blocks.values()} | {self.home}
        self._skipped = {blocks[label].path for label in label_groups(blocks)[0]}
        self._skipped |= {blocks[label].path for label in _NOT_ABOUT_THE_USER if label in blocks}
        self._lines = {path: re.findall(r"[^\n]*\n|[^\n]+", file.body) for path, file in self.files.items()}
        self._records: dict[str, Record] = {}
        for path, file in self.files.items():
            if _holds_records(path):
                self._records.update(lines.read_records(file.body))
        self._changed_records: set[str] = set()

    @property
    def facts(self) -> list[Fact]:
        """In the order of their files."""
        return [
            replace(fact, record=self._records.get(fact.id, Record()))
            for path, held in self._lines.items()
            if self._holds_facts(path)
            for fact in (Fact(path, line, self.status_in(path)) for line in held if lines.holds_a_fact(line))
        ]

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
            held[held.index(instead_of.line)] = line.rstrip("\n") + _ending(instead_of.line)
        else:
            if held and not held[-1].endswith("\n"):
                held[-1] += "\n"
            held.append(line)
        fact = Fact(path, line, self.status_in(path), record)
        self.set_record(fact, record)
        return fact

    def remove(self, fact: Fact) -> None:
        held = self._lines[fact.path]
        del held[[line.rstrip("\n") for line in held].index(fact.line.rstrip("\n"))]

    def set_record(self, fact: Fact, record: Record) -> None:
        self._records[fact.id] = record
        self._changed_records.add(lines.record_path(fact.id))

    def changes(self) -> list[Change]:
        """Each holds only for the version that was read, so an edit made meanwhile causes a conflict."""
        bodies = {path: self.body(path) for path in self._lines if not _holds_records(path)}
        # Records of facts that are gone go too.
        kept = sorted({fact.id for fact in self.facts} & self._records.keys())
        for path in sorted(self._changed_records):
            mine = (each for each in kept if lines.record_path(each) == path)
            bodies[path] = "".join(lines.record_line(each, self._records[each]) for each in mine)
        return [
            Change(path=path, write=body, if_version=file.version)
            for path, body in bodies.items()
            if body != (file := self.files.get(path) or File()).body
        ]

    def _holds_facts(self, path: str) -> bool:
        unreadable = path in self.files and self.files[path].problem
        return not (unreadable or path in self._skipped or _holds_records(path))


def _holds_records(path: str) -> bool:
    return path.startswith(f"{lines.RECORDS_FOLDER}/")


def _ending(line: str) -> str:
    return line[len(line.rstrip("\r\n")) :]
