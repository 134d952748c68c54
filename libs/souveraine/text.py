"""Making any text storable, and measuring it."""

import re
from typing import Any

# PostgreSQL refuses NUL, and UTF-8 has no encoding for half a surrogate pair.
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def clean(text: str) -> str:
    return _UNSTORABLE.sub("\ufffd", text)


def clean_json(value: Any) -> Any:
    """`clean`, for every string in a parsed JSON value."""
    match value:
        case str():
            return clean(value)
        case list():
            return [clean_json(item) for item in value]
        case dict():
            return {clean(key): clean_json(item) for key, item in value.items()}
        case _:
            return value


def estimate_tokens(text: str) -> int:
    """A count for any tokeniser. Bytes, not characters, since other scripts cost more; it errs high."""
    return (len(text.encode()) * 2 + 6) // 7


def clip(text: str, max_tokens: int) -> str:
    """Keeps the start and the end of a text that is too long, and says what was left out."""
    if estimate_tokens(text) <= max_tokens:
        return text
    raw = text.encode()
    half = max(0, max_tokens * 7 // 2 - 50) // 2
    start, end = raw[:half].decode(errors="ignore"), raw[len(raw) - half :].decode(errors="ignore")
    return f"{start}\n[{len(text) - len(start) - len(end)} characters left out]\n{end}"
