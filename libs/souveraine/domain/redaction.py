"""Finds the texts that are to be forgotten, and takes the sentences that hold them out of other texts.

A text matches whatever its letter case, Unicode form, white space, Markdown emphasis between words, or
escaping for JSON, YAML, Markdown, HTML or a URL. It is never matched by meaning.
"""

import html
import json
import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import accumulate, pairwise
from typing import Any
from urllib.parse import unquote

from souveraine.domain.text import parse_json
from souveraine.errors import Invalid, TooLarge

MAX_TEXTS = 1000
MAX_CHARACTERS = 10_000
MIN_LETTERS = 2
WHOLE_WORD_BELOW = 6
"""A shorter text matches only as a whole word, so that "HIV" spares "archive"."""

_WORD = re.compile(r"[^\W_]+")
_MARKUP = r"\s*_`~>\\"
_TOKEN = re.compile(rf"[^\W_]+|'+|[^{_MARKUP}]")
# Latin, Greek and Cyrillic. Other scripts have no spaces, or join particles to a word.
_SPACED_LETTER = re.compile("[0-9a-z\u00df-\u00f6\u00f8-\u052f\u1e00-\u1fff]")
_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufe0f\ufeff]")
_VARIANTS = {"\u2018": "'", "\u2019": "'", "\u201c": '"', "\u201d": '"', "i\u0307": "i", "\u0131": "i"}
_ESCAPE = re.compile(r"\\++(?:u([0-9a-fA-F]{4})|U(000[0-9a-fA-F]{5})|x([0-9a-fA-F]{2})|([nrtf]))?")
_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_LINE_START = re.compile(r"[\s>]*+(?:(?:[-*+]|\d{1,9}[.)]|#{1,6})[ \t]+(?:\[[ xX]\][ \t]+)?)?")
_DATED_ITEM = re.compile(r"\s*[-*+]\s+\[\d{4}-\d\d-\d\d[^\]\n]*\]")
_SENTENCE_END = re.compile("[.!?…؟][\"'\u201d\u2019)\\]*_]{0,4}\\s+|[。\uff01\uff1f।][」』\u201d\uff09]?\\s*")
_END_MARKS = ".!?,;:。、।؟ "


class Redaction:
    """The texts to forget. With none, nothing matches. Raises `Invalid` or `TooLarge` past the limits."""

    def __init__(self, texts: Iterable[str]) -> None:
        texts = list(dict.fromkeys(texts))
        if len(texts) > MAX_TEXTS or any(len(text) > MAX_CHARACTERS for text in texts):
            raise TooLarge(f"at most {MAX_TEXTS:,} texts of {MAX_CHARACTERS:,} characters can be forgotten")
        if not all(map(is_specific, texts)):
            raise Invalid(f"a text to forget needs at least {MIN_LETTERS} letters or digits")
        forms = {view(text) for text in texts for view in (_folded, _unescaped)}
        self._needles = [_Needle(form) for form in forms if is_specific(form)]
        self._name_needles = [_Needle(_words_of(form)) for form in forms if is_specific(form)]

    def __bool__(self) -> bool:
        return bool(self._needles)

    def matches(self, text: str) -> bool:
        return any(any(self._spans(view(text))) for view in self._views(text))

    def matches_name(self, name: str) -> bool:
        """As `matches`, and also whatever the punctuation, since a file's name keeps only a title's words."""
        words = _words_of(_folded(name))
        return self.matches(name) or any(any(needle.spans(words)) for needle in self._name_needles)

    def remove(self, text: str) -> str:
        """The text without the sentences that hold a match. The result never matches, and may be empty.

        A dated list item, such as a fact, goes whole. A JSON object or array stays valid JSON.
        """
        if not self.matches(text):
            return text
        if text.lstrip().startswith(("{", "[")):
            with suppress(Invalid):
                value = self.remove_from_json(parse_json(text))
                cleaned = json.dumps(value, ensure_ascii=False, indent=2 if "\n" in text.strip() else None)
                # A match may span a key and its value.
                return "{}" if self.matches(cleaned) else cleaned + "\n" * text.endswith("\n")
        return self._without(text, _sentences)

    def remove_lines(self, text: str) -> str:
        """The text without the lines that hold a match."""
        return self._without(text, lambda line: ("", [line]))

    def remove_from_json(self, value: Any) -> Any:
        """Cleans every string of a JSON value. A key that matches goes, and a number becomes null."""
        match value:
            case str():
                return self.remove(value)
            case list():
                cleaned = ((item, self.remove_from_json(item)) for item in value)
                return [new for old, new in cleaned if new == old or new not in ("", None)]
            case dict():
                return {key: self.remove_from_json(v) for key, v in value.items() if not self.matches(key)}
            case int() | float() if not isinstance(value, bool) and self.matches(str(value)):
                return None
            case _:
                return value

    def _without(self, text: str, split: Callable[[str], tuple[str, list[str]]]) -> str:
        # What stood on either side of a removed sentence may join into a new match.
        while self.matches(text):
            lines = [split(line) for line in _LINE.findall(text)]
            hit = self._hits([piece for start, rest in lines for piece in (start, *rest)], text)
            kept, position = [], 0
            for start, sentences in lines:
                kept.append(_rejoined(start, sentences, hit, position))
                position += 1 + len(sentences)
            shorter = "".join(kept)
            shorter = shorter if text.endswith("\n") else shorter.rstrip("\r\n")
            text = shorter if hit and shorter.strip() else ""
        return text

    def _hits(self, pieces: Sequence[str], text: str) -> set[int]:
        """The positions of the pieces that a match overlaps."""
        hit: set[int] = set()
        for view in self._views(text):
            seen = [view(piece) for piece in pieces]
            ends = list(accumulate(map(len, seen)))
            for start, end in self._spans("".join(seen)):
                hit.update(range(bisect_right(ends, start), bisect_left(ends, end) + 1))
        return hit

    def _views(self, text: str) -> Sequence[Callable[[str], str]]:
        """Both as written and unescaped, since the `\\n` of `C:\\notes` is no escape."""
        if not self._needles:
            return ()
        return (_folded, _unescaped) if any(sign in text for sign in "\\&%") else (_folded,)

    def _spans(self, folded: str) -> Iterator[tuple[int, int]]:
        return (span for needle in self._needles for span in needle.spans(folded))


def is_specific(text: str) -> bool:
    """Whether a text has enough letters or digits to be forgotten."""
    return sum(map(len, _WORD.findall(_folded(text)))) >= MIN_LETTERS


class _Needle:
    """One folded text, as a pattern that allows markup between its words."""

    def __init__(self, folded: str) -> None:
        tokens = _TOKEN.findall(folded.strip().rstrip(_END_MARKS))
        self._longest = max(filter(_WORD.fullmatch, tokens), key=len)
        parts = [_token_pattern(tokens[0])]
        for before, token in pairwise(tokens):
            words = _WORD.fullmatch(before) and _WORD.fullmatch(token)
            parts += [f"[{_MARKUP}-]++" if words else f"[{_MARKUP}]*+", _token_pattern(token)]
        if sum(map(len, tokens)) < WHOLE_WORD_BELOW:
            if _SPACED_LETTER.match(tokens[0][0]):
                parts.insert(0, f"(?<!{_SPACED_LETTER.pattern})")
            if _SPACED_LETTER.match(tokens[-1][-1]):
                parts.append(f"(?!{_SPACED_LETTER.pattern})")
        self._pattern = re.compile("".join(parts))

    def spans(self, folded: str) -> Iterator[tuple[int, int]]:
        if self._longest in folded:
            yield from (found.span() for found in self._pattern.finditer(folded))


def _token_pattern(token: str) -> str:
    return "'{1,8}+" if token.startswith("'") else re.escape(token)  # YAML doubles an apostrophe.


def _folded(text: str) -> str:
    if text.isascii():
        return text.lower()
    text = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", _INVISIBLE.sub("", text)).casefold())
    for variant, plain in _VARIANTS.items():
        text = text.replace(variant, plain)
    return text


def _unescaped(text: str) -> str:
    def character(escape: re.Match[str]) -> str:
        code = escape[1] or escape[2] or escape[3]
        return chr(int(code, 16)) if code else " " if escape[4] else ""

    if "\\" in text:
        # JSON writes some characters as two halves.
        text = _ESCAPE.sub(character, text).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    with suppress(ValueError):  # An entity with thousands of digits.
        text = html.unescape(text)
    return _folded(unquote(text))


def _words_of(folded: str) -> str:
    return " ".join(_WORD.findall(folded))


def _sentences(line: str) -> tuple[str, list[str]]:
    """Splits a line into its Markdown marks, such as a bullet, and its sentences."""
    if _DATED_ITEM.match(line):
        return "", [line]
    start = marks.end() if (marks := _LINE_START.match(line)) else 0
    cuts = sorted({start, *(end.end() for end in _SENTENCE_END.finditer(line, start)), len(line)})
    return line[:start], [line[a:b] for a, b in pairwise(cuts)]


def _rejoined(start: str, sentences: Sequence[str], hit: set[int], position: int) -> str:
    """A line without the pieces that were hit. `position` is that of `start`, and the sentences follow."""
    kept = [each for at, each in enumerate(sentences, position + 1) if at not in hit]
    if position not in hit and len(kept) == len(sentences):
        return start + "".join(sentences)
    if not kept:
        return ""
    ending = sentences[-1][len(sentences[-1].rstrip("\r\n")) :]
    return ("" if position in hit else start) + "".join(kept).rstrip() + ending
