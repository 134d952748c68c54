"""Adds an imported text to the memory, beside what the agent has and never in its place."""

import hashlib
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from sqlalchemy import Connection

from souveraine.core.block_writes import write_memory
from souveraine.core.policy.authorizer import EffectivePolicy
from souveraine.core.policy.root_blocks import forbidden_system_scope
from souveraine.core.skills.tiers import PATTERNS
from souveraine.domain import frontmatter, skills
from souveraine.domain.blocks import candidate_paths, is_untouched_default, locate_block
from souveraine.domain.imports.items import FORMAT_NAMES, Report, Skip, Writing
from souveraine.domain.imports.workspaces import note_path
from souveraine.domain.text import one_line
from souveraine.errors import Forbidden, Invalid, TooLarge
from souveraine.store.imports import marks
from souveraine.store.imports.marks import TextMark
from souveraine.v1.memfs_pb2 import ACTOR_USER, Change, File, Frontmatter
from souveraine_consciousness.common.guard import require_policy
from souveraine_consciousness.common.job import Job

BLOCK_CHARACTERS = 20_000
"""A longer text becomes a note, since a block is in every prompt."""
_SENTENCE_BREAK = re.compile(r"(?<=[.!?])\s+(?=\S)")


async def add_writing(
    job: Job, writing: Writing, operation_id: str, source: str, report: Report
) -> Callable[[Connection], None] | None:
    """Returns what records it, for the transaction that ends its item. None if it was skipped."""
    agent_id = job.agent.id
    seed = (await job.backend.store.read(marks.lineage, agent_id)).first
    key = _digest(seed, f"{source}/{writing.name}", 32)
    mark = TextMark.model_validate(await job.backend.store.read(marks.get_mark, agent_id, key) or {})
    policy = await require_policy(job.backend, agent_id)
    try:
        version = await _Writer(job, policy, writing, mark, seed, operation_id, source, report).write()
    except (Forbidden, Invalid, TooLarge) as error:
        reason = (
            "what the agent has or its rules keep out"
            if isinstance(error, Forbidden)
            else "what the memory refused"
        )
        report.skip(Skip(reason=reason, example=f"{writing.name}: {error}"))
        return None
    pieces = (piece for line in _lines(writing) for piece in (line, *_SENTENCE_BREAK.split(line)))
    lines = {*mark.lines, *(_digest(seed, piece) for piece in pieces)}
    value = TextMark(lines=sorted(lines), version=version).model_dump()
    return partial(marks.set_mark, agent_id=agent_id, key=key, value=value)


@dataclass(frozen=True)
class _Writer:
    job: Job
    policy: EffectivePolicy
    writing: Writing
    mark: TextMark
    seed: str
    operation_id: str
    source: str
    report: Report

    async def write(self) -> str:
        """Returns the file's version if all of it comes from this text."""
        writing, seen = self.writing, set(self.mark.lines)
        fresh = [line for line in _lines(writing) if _digest(self.seed, line) not in seen]
        if not fresh:
            self.report.known.files += 1
            return self.mark.version
        if writing.kind == "skill":
            return await self._skill()
        if writing.kind == "note":
            return await self._text(writing.path, await self.job.memory.file(writing.path), fresh)
        present = await self.job.memory.files(candidate_paths(writing.path))
        path = locate_block(writing.path, present)
        try:
            if len(writing.text) > BLOCK_CHARACTERS:
                raise TooLarge
            return await self._text(path, present.get(path), fresh)
        except (Invalid, TooLarge):
            note = writing.model_copy(update={"kind": "note", "path": note_path(self.source, writing.name)})
            version = await replace(self, writing=note).write()
            self.report.notes.append(
                f"{writing.name} is too long for the prompt, so it is the note {note.path}."
            )
            return version

    async def _text(self, path: str, file: File | None, fresh: list[str]) -> str:
        text, is_new = self.writing.text, not self.mark.lines
        about = f"{self.writing.name} from {FORMAT_NAMES[self.source]}"
        change = Change(path=path, if_version=file.version if file else "")
        if not file:
            change.frontmatter.CopyFrom(Frontmatter(description=one_line(about)))
        is_free = not file or not file.body.strip() or is_untouched_default(file)
        body = file.body if file else ""
        held = {one_line(line) for line in body.splitlines()} - {""}
        dropped = held - set(map(one_line, text.splitlines()))
        # A text that shares little with the file is not its next version, but may be from another workspace.
        is_update = file and file.version == self.mark.version and 2 * len(dropped) <= len(held)
        if (is_new and is_free) or is_update:
            change.write = text
            version = await self._commit(change)
            if is_update and dropped:
                self.report.notes.append(f"{path} now has the newer {self.writing.name}.")
            return version
        if not (
            missing := self._without_removed([line for line in fresh if one_line(line) not in held], body)
        ):
            self.report.known.files += 1
            return ""
        change.append = f"\n{text}" if missing == _lines(self.writing) else "\n".join(missing) + "\n"
        await self._commit(change)
        if self.writing.kind == "block":
            self.report.notes.append(f"{self.writing.name} was added after what {path} already held.")
        return ""

    def _without_removed(self, lines: list[str], body: str) -> list[str]:
        """A line that was edited elsewhere may still hold a sentence that was forgotten here."""
        seen, present, kept = set(self.mark.lines), one_line(body), []
        for line in lines:
            sentences = _SENTENCE_BREAK.split(line)
            standing = [s for s in sentences if _digest(self.seed, s) not in seen or one_line(s) in present]
            if standing:
                kept.append(line if standing == sentences else " ".join(standing))
        return kept

    async def _skill(self) -> str:
        writing = self.writing
        present = await self.job.memory.files([writing.path, *writing.companions], PATTERNS)
        file, document = present.get(writing.path), frontmatter.parse(writing.text)
        if file and not self.mark.lines and file.body == document.body:
            self.report.known.files += 1
            return ""
        name = skills.skill_from("agent", writing.path, document.fields, document.body).name.casefold()
        others = [each for path, each in present.items() if skills.is_skill_file(path) and each is not file]
        if any(skills.skill_in_memory(each).name.casefold() == name for each in others):
            raise Forbidden("the agent has a skill of that name")
        if self.mark.version != (file.version if file else "") or (self.mark.lines and not file):
            raise Forbidden(
                "it was changed or deleted here" if self.mark.lines else "the agent has a skill of that name"
            )
        if not file and len(others) >= skills.MAX_PER_TIER:
            raise TooLarge(f"an agent may have {skills.MAX_PER_TIER} skills")
        # A file that is there may have been edited, and one that is missing after an import deleted.
        seen, changes = set(self.mark.lines), []
        for path, text in writing.companions.items():
            if _digest(self.seed, path) not in seen and path not in present:
                changes.append(Change(path=path, content=text, if_version=""))
            elif path in present and frontmatter.parse(text).body != present[path].body:
                self.report.skip(
                    Skip(reason="files of a skill that the agent has in another version", example=path)
                )
        return await self._commit(
            Change(path=writing.path, content=writing.text, if_version=self.mark.version), *changes
        )

    async def _commit(self, *changes: Change) -> str:
        """As a user whoever asked, so that protected files hold. Returns the first file's version."""
        for scope in (f"write:memory/{change.path}" for change in changes):
            if not self.policy.evaluate(scope).allowed or forbidden_system_scope(self.policy, scope):
                raise Forbidden(f"the constitution does not allow {scope}")
        written = await write_memory(
            self.job.backend,
            self.job.agent,
            changes,
            actor=ACTOR_USER,
            summary=f"Import a {self.writing.kind} from {FORMAT_NAMES[self.source]}",
            operation_id=self.operation_id,
        )
        self.report.added.files += len(changes)
        return next((file.version for file in written.files if file.path == changes[0].path), "")


def _lines(writing: Writing) -> list[str]:
    """What a later version is compared by. A skill's other files count by their paths."""
    return [*(line for line in writing.text.splitlines() if line.strip()), *writing.companions]


def _digest(seed: str, text: str, length: int = 12) -> str:
    return hashlib.sha256(f"{seed}{one_line(text)}".encode()).hexdigest()[:length]
