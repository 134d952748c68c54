"""Compares claims by their words and numbers, and names topics."""

import hashlib
import re
import unicodedata
from collections.abc import Iterable, Set

MAX_TOPIC_CHARACTERS = 48
NEGATIONS = frozenset({"no", "not", "never"})
_FIGURE = re.compile(r"\d+(?:[.,]\d+)*")
_ENDING = re.compile(r"(?<=\w{3})(?:ing|ed|es|e|(?<!s)s)$")
_STOP_WORDS = frozenset(
    re.findall(
        r"\w+",
        "a about again all also am an and any are as at be been but by can did do does for from had has have "
        "he her his how i if in into is it its just me my of on once or our really s said say she so than "
        "that the their them then there these they this those to told too very was we were what when which "
        "who will with would you your",
    )
)


def plain(text: str) -> str:
    """The text without letter case or punctuation."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"n['’]t\b", " not", folded)))


def words(text: str) -> frozenset[str]:
    """The stems of the words that carry meaning."""
    found = (word for word in plain(text).split() if word not in _STOP_WORDS and not word.isdigit())
    return frozenset(_ENDING.sub("", word) for word in found)


def numbers_in(text: str) -> frozenset[str]:
    return frozenset(figure.replace(",", "") for figure in _FIGURE.findall(text))


def share(own: Set[str], other: Set[str]) -> float:
    """How much of `own` is found in `other`, from 0 to 1."""
    return len(own & other) / len(own) if own else 0


def text_similarity(one: str, other: str) -> float:
    """The Jaccard similarity of two texts' words, from 0 to 1."""
    first, second = words(one), words(other)
    return len(first & second) / len(first | second) if first or second else float(plain(one) == plain(other))


def digest(text: str) -> str:
    return hashlib.sha256(plain(text).encode()).hexdigest()[:16]


def slug(topic: str) -> str:
    """The topic as a safe file name. It is empty if the topic has no letter or digit."""
    spelled = plain(topic.replace("++", " plus plus").replace("#", " sharp"))
    return spelled.replace(" ", "-")[:MAX_TOPIC_CHARACTERS].strip("-")


def matching_topic(topic: str, known: Iterable[str]) -> str:
    """The known topic that differs only in order, endings or small words; failing that, its own slug."""
    own, topics = slug(topic), sorted(known)
    if own in topics or not words(own):
        return own
    return next(
        (each for each in topics if (words(each), numbers_in(each)) == (words(own), numbers_in(own))), own
    )
