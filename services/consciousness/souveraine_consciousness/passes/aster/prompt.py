"""Fits Aster's prompt to her model's window. What changes least comes first, for the provider's cache."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import accumulate
from pathlib import PurePosixPath

from souveraine.domain.blocks import blocks_in, label_groups
from souveraine.domain.messages import FRAMING_TOKENS
from souveraine.domain.text import clip, estimate_tokens
from souveraine.v1.memfs_pb2 import File
from souveraine_consciousness.passes.aster.answer import ReducedReview, Review
from souveraine_consciousness.passes.aster.exchanges import Said
from souveraine_consciousness.passes.aster.instructions import EXAMPLES, FULL, REDUCED

_LARGEST_ANSWER = 8000
_LARGEST_TRANSCRIPT = 32_000
_LARGEST_ASIDE = 1500
_SMALLEST_ROOM = 256
_HEADINGS_TOKENS = 80
_LEDGER_ENTRIES = 3
_ENTRY_TOKENS = 60


@dataclass(frozen=True)
class ReviewPrompt:
    """Aster's instructions, and the tokens that they leave for each part of the material."""

    shape: type[ReducedReview]
    instructions: str
    examples: Sequence[tuple[str, str]]
    answer_tokens: int
    room: int

    @classmethod
    def of(cls, own: Sequence[File], window: int, *, full: bool) -> "ReviewPrompt":
        blocks = blocks_in(own)
        identity = "\n".join(blocks[label].body.strip() for group in label_groups(blocks) for label in group)
        instructions = f"{FULL if full else REDUCED}\n{clip(identity, window // 12)}"
        costs = accumulate(estimate_tokens("".join(pair)) + 2 * FRAMING_TOKENS for pair in EXAMPLES)
        affordable = [] if full else [cost for cost in costs if cost <= window // 8]
        shape, answer = Review if full else ReducedReview, min(window // 6, _LARGEST_ANSWER)
        fixed = estimate_tokens(instructions) + max(affordable, default=0) + _schema_tokens(shape)
        room = max(_SMALLEST_ROOM, window - answer - fixed - _HEADINGS_TOKENS)
        return cls(shape, instructions, EXAMPLES[: len(affordable)], answer, room)

    @property
    def transcript_tokens(self) -> int:
        """What later rounds are told comes out of these."""
        return min(self.room // 2, _LARGEST_TRANSCRIPT)

    @property
    def findings_tokens(self) -> int:
        return self.transcript_tokens // 2

    @property
    def schedule_tokens(self) -> int:
        return self.room // 8

    @property
    def aside_tokens(self) -> int:
        """For each of the ledgers, the memory's outline and the earlier messages."""
        return min(self.room // 20, _LARGEST_ASIDE)


def sections(parts: dict[str, str]) -> str:
    return "".join(f"{title}:\n{text}\n\n" for title, text in parts.items() if text)


def other_files(outline: str) -> str:
    """The memory's outline, without the folders that are shown otherwise or are the server's."""
    skipped = ("system/", "schedules/", "skills/", "subconscious/", "journal/")
    lines = [line for line in outline.splitlines() if not line.startswith(skipped)]
    return "\n".join(lines) if len(lines) > 1 or ".md" in "".join(lines) else ""


def ledgers(files: Sequence[File]) -> str:
    lines = []
    for file in files:
        entries = [line for line in file.body.splitlines() if line.strip()]
        if file.path.startswith("ledger/") and entries:
            lines.append(f"## {PurePosixPath(file.path).stem} ({len(entries)} entries)")
            lines += [clip(entry, _ENTRY_TOKENS) for entry in entries[-_LEDGER_ENTRIES:]]
    return "\n".join(lines)


def latest_lines(said: Sequence[Said], tokens: int) -> str:
    """As many of the last messages as fit."""
    lines = [one.line(max(tokens // 3, _ENTRY_TOKENS)) for one in reversed(said)]
    costs = accumulate(estimate_tokens(line) + 1 for line in lines)
    return "\n".join(reversed(lines[: sum(cost <= tokens for cost in costs)]))


@cache
def _schema_tokens(shape: type[ReducedReview]) -> int:
    """Bifrost puts the schema in the prompt of a model that takes it no other way."""
    return estimate_tokens(json.dumps(shape.model_json_schema(), separators=(",", ":")))
