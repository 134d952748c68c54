"""Facts and traits: sentences that grow stronger when another source says the same."""

import hashlib
from collections.abc import Sequence
from typing import Annotated

from pydantic import BaseModel, Field

from souveraine.domain.beliefs import file_format
from souveraine.domain.beliefs.evidence import Evidence
from souveraine.domain.beliefs.file_format import Timestamp
from souveraine.domain.beliefs.words import NEGATIONS, numbers_in, text_similarity, words
from souveraine.v1.memfs_pb2 import Change, File

TRAITS = "beliefs/self/traits.md"
KNOWLEDGE = "beliefs/knowledge"
MOST_TRAITS = 40
MOST_FACTS = 200
"""The most facts on one topic."""
_SAME_NOTE_SIMILARITY = 0.6
_SAME_SUBJECT_SIMILARITY = 0.2
_REMEMBERED_SOURCES = 20


class Note(BaseModel):
    """A fact or a trait."""

    text: str
    category: str = ""
    mentions: Annotated[int, Field(ge=1)]
    date: Timestamp
    source_id: str = ""
    """The latest source to mention it."""
    digests: str = ""
    """The hashes of the texts that mentioned it, separated by spaces."""


def facts_path(topic: str) -> str:
    return f"{KNOWLEDGE}/{hashlib.sha256(topic.encode()).hexdigest()[:2]}/{topic}.md"


def with_fact(facts: Sequence[Note], text: str, contradicts: str, evidence: Evidence) -> list[Note]:
    """Adds or reinforces a fact. `contradicts` is the known fact that the model says is wrong, if any."""

    def superseded(old: Note) -> bool:
        named = old.text == contradicts and _SAME_SUBJECT_SIMILARITY <= text_similarity(old.text, text) < 1
        return named or _conflict(old.text, text)

    return _add_or_reinforce([fact for fact in facts if not superseded(fact)], text, "", evidence, MOST_FACTS)


def with_trait(traits: Sequence[Note], text: str, category: str, evidence: Evidence) -> list[Note]:
    kept = [trait for trait in traits if not _conflict(trait.text, text)]
    return _add_or_reinforce(kept, text, category, evidence, MOST_TRAITS)


def _conflict(one: str, other: str) -> bool:
    """Whether two sentences have the same words but differ in a number or a negation."""
    first, second = words(one), words(other)
    if first - NEGATIONS != second - NEGATIONS:
        return False
    return bool(first & NEGATIONS) != bool(second & NEGATIONS) or not _same_figures(one, other)


def _same_figures(one: str, other: str) -> bool:
    return numbers_in(one) <= numbers_in(other) or numbers_in(other) <= numbers_in(one)


def _same(one: str, other: str) -> bool:
    first, second = words(one), words(other)
    # One word swapped for another is as often another subject, or the opposite, as it is a synonym.
    swapped = len(first - second) == len(second - first) == 1
    negated = bool(first & NEGATIONS) != bool(second & NEGATIONS)
    return (
        text_similarity(one, other) >= _SAME_NOTE_SIMILARITY
        and _same_figures(one, other)
        and not swapped
        and not negated
    )


def _add_or_reinforce(
    notes: list[Note], text: str, category: str, evidence: Evidence, most: int
) -> list[Note]:
    source = evidence.source
    mention = {"date": source.date, "source_id": source.id}
    for index, note in enumerate(notes):
        if _same(note.text, text):
            if source.digest not in (digests := note.digests.split()):
                mention["digests"] = " ".join([*digests, source.digest][-_REMEMBERED_SOURCES:])
                notes[index] = note.model_copy(update={**mention, "mentions": note.mentions + 1})
            return notes
    if len(notes) >= most:
        notes.remove(min(notes, key=lambda note: (note.mentions, note.date)))
    new = {"text": text, "category": category, "mentions": 1, "digests": source.digest}
    return [*notes, Note.model_validate(new | mention)]


def read_notes(file: File) -> list[Note]:
    return [file_format.validated(Note, record) for record in file_format.parse_records(file, "text")[1]]


def write_notes(file: File, description: str, notes: Sequence[Note]) -> Change:
    """Rewrites the notes in a file that was read, and keeps what a person wrote above them."""
    body = "\n\n".join(
        filter(None, [file_format.parse_records(file, "text")[0], file_format.render(notes, "text")])
    )
    return file_format.file_change(file.path, file.version, description, {}, body)
