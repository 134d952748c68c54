"""Shortens a long text to its opening and the stretch that holds most of a query's words."""

import re
from collections.abc import Sequence

from souveraine_memfs.search.words import words_of

_PHRASE_CHARACTERS = 100
_PHRASE = re.compile(rf"\S[^.!?。！？\n]{{0,{_PHRASE_CHARACTERS}}}")
_STEM_CHARACTERS = 5


def excerpt(text: str, matched: slice, keywords: Sequence[str], size: int) -> str:
    """About `size` bytes of `text`. The stretch starts within `matched`, and "…" marks what is left out."""
    if (whole := len(text.encode())) <= size:
        return text
    length = size * len(text) // whole
    stems = {word[:_STEM_CHARACTERS] for word in keywords}
    best = max(
        _PHRASE.finditer(text, matched.start, matched.stop),
        key=lambda phrase: len(stems.intersection(word[:_STEM_CHARACTERS] for word in words_of(phrase[0]))),
        default=None,
    )
    if best is None or best.end() <= length or best.start() <= length // 3:
        return f"{text[:length].rstrip()}…"
    opening = length // 3
    start = min(best.start(), len(text) - length + opening)
    end = start + length - opening
    return f"{text[:opening].rstrip()}…{text[start:end].strip()}{'…' * (end < len(text))}"
