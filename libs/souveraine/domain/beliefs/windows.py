"""Splits a long text into windows that a small model can judge."""

import re

WINDOW_BYTES = 2100
_OVERLAP_SHARE = 5
_SENTENCE_END = re.compile(r"[.!?]\s+|[\n。！？]\s*")
_SPACE = re.compile(r"\s+")


def windows(text: str) -> list[str]:
    """Splits a text. Windows overlap by up to a fifth, so that no claim is seen only in halves."""
    found: list[str] = []
    text, start = text.strip(), 0
    while start < len(text):
        window = text[start : start + WINDOW_BYTES].encode()[:WINDOW_BYTES].decode(errors="ignore")
        if start + len(window) == len(text):
            return [*found, window.strip()]
        window = window[: _breaks(window, len(window) // 2)[-1]]
        if window.strip():
            found.append(window.strip())
        start += _breaks(window, len(window) - len(window) // _OVERLAP_SHARE)[0]
    return found


def _breaks(text: str, after: int) -> list[int]:
    """The places to cut: between sentences, or else between words, or else at the end."""
    for pattern in (_SENTENCE_END, _SPACE):
        if ends := [match.end() for match in pattern.finditer(text, after)]:
            return ends
    return [len(text)]
