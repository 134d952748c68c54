"""Reads an opened export into items."""

from collections.abc import Callable, Iterator
from typing import Any

from pydantic import ValidationError

from souveraine.domain.credentials import mask
from souveraine.domain.imports import chatgpt, claude
from souveraine.domain.imports.items import Format, Item, Report, Skip, Writing
from souveraine.domain.imports.layout import CONVERSATIONS, MEMORIES
from souveraine.domain.imports.workspaces import read_workspace
from souveraine.errors import Invalid
from souveraine.runtime.imports.files import MAX_TEXT_BYTES, Export
from souveraine.runtime.imports.json_stream import entries_of

_Reader = Callable[[dict[str, Any]], Iterator[Item | Skip]]


class Reading:
    """`format` and `report` are complete once the items have been read."""

    def __init__(self, export: Export) -> None:
        self._export = export
        self.format: Format | None = None
        self.report = Report()
        self.share_read = 0.0

    def items(self) -> Iterator[Item]:
        export = self._export
        if export.left_behind:
            with export.left_behind.open() as file:
                try:
                    self.report.skipped = Report.model_validate_json(file.read(MAX_TEXT_BYTES)).skipped
                except ValidationError:
                    raise Invalid("the archive's list of what was left behind is damaged") from None
        if export.layout.kind == "history":
            found = _newest_versions(self._history())
        else:
            self.format = export.layout.kind
            found = read_workspace(self.format, export.texts())
        for each in found:
            if isinstance(each, Skip):
                self.report.skip(each)
            elif not isinstance(each, Writing) or self._admit(each):
                yield each
        for skip in export.layout.skips:
            self.report.skip(skip)

    def _admit(self, writing: Writing) -> bool:
        if len(writing.text.encode()) > MAX_TEXT_BYTES:
            self.report.skip(Skip(reason=f"files of over {MAX_TEXT_BYTES >> 20} MiB", example=writing.name))
            return False
        writing.text = mask(writing.text)
        return True

    def _history(self) -> Iterator[Item | Skip]:
        files, done, unknown = self._export.files, 0, 0
        total = sum(file.size for file in files.values())
        for name in sorted(files, key=lambda each: not CONVERSATIONS.fullmatch(each)):
            with files[name].open() as stream:
                for number, (entry, position) in enumerate(entries_of(name, stream), 1):
                    self.share_read = (done + position) / total
                    try:
                        if read := self._reader_for(name, entry):
                            yield from list(read(entry))
                            continue
                    except ValidationError:
                        pass
                    unknown += 1
                    yield Skip(reason="entries that cannot be read", example=f"{name}, entry {number}")
            done += files[name].size
        if unknown and not self.format:
            raise Invalid("it holds no conversation in ChatGPT's or Claude's format")

    def _reader_for(self, name: str, entry: Any) -> _Reader | None:
        if not isinstance(entry, dict):
            return None
        if not CONVERSATIONS.fullmatch(name):
            if self.format == "chatgpt":
                return None
            self.format = "claude"
            return claude.read_memories if MEMORIES.fullmatch(name) else claude.read_project
        if "mapping" in entry:
            self.format = self.format or "chatgpt"
            return chatgpt.read_conversation
        if "chat_messages" in entry:
            self.format = self.format or "claude"
            return claude.read_conversation
        return None


def _newest_versions(found: Iterator[Item | Skip]) -> Iterator[Item | Skip]:
    newest: dict[str, Writing] = {}
    for each in found:
        if not isinstance(each, Writing) or each.written_at is None:
            yield each
        elif each.written_at >= (newest.get(each.name, each).written_at or 0):
            newest[each.name] = each
    yield from newest.values()
