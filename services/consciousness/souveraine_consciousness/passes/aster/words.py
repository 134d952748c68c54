"""Comparing texts by their words."""

import re

_EMPTY_WORDS = frozenset(
    re.findall(r"\w+", "the user users and are was has have for with that this their you your")
)


def plain(text: str) -> str:
    """The text without letter case or punctuation."""
    return " ".join(re.findall(r"[\w+#]+", text.casefold()))


def words(text: str) -> set[str]:
    return {word for word in plain(text).split() if len(word) > 2 or word.isdigit()} - _EMPTY_WORDS


def share_in(text: str, other: str) -> float:
    """How much of `text` is found in `other`, from 0 to 1."""
    own = words(text)
    return len(own & words(other)) / len(own) if own else 0
