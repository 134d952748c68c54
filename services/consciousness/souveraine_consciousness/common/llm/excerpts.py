"""Picks the parts of a long text that are relevant to a question, without a model. Pure."""

import math
import re
from collections import Counter
from collections.abc import Sequence

_WORD = re.compile(r"\w+")


def pieces_of(text: str, tokens: int) -> list[str]:
    """Splits a text into pieces of at most `tokens`. They overlap a little, so a cut loses no short fact."""
    raw, size = text.encode(), max(16, tokens * 7 // 2 - 3)
    overlap = min(200, size // 4)
    starts = range(0, max(1, len(raw) - overlap), size - overlap)
    return [raw[start : start + size].decode(errors="ignore") for start in starts]


def most_relevant(pieces: Sequence[str], question: str, most: int) -> list[str]:
    """The best pieces, in their original order. Rare words count most; ties go to the start and the end."""
    wanted = set(_WORD.findall(question.casefold()))
    held = [wanted.intersection(_WORD.findall(piece.casefold())) for piece in pieces]
    counts = Counter(word for words in held for word in words)

    def rank(index: int) -> tuple[float, int]:
        score = math.fsum(math.log(len(pieces) / counts[word]) for word in held[index])
        return -score, min(index, len(pieces) - 1 - index)

    return [pieces[index] for index in sorted(sorted(range(len(pieces)), key=rank)[:most])]
