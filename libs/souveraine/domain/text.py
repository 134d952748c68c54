"""Text helpers: making text and JSON storable, counting tokens, and shortening."""

import json
import math
import re
from typing import Any

from souveraine.errors import Invalid

MAX_JSON_DEPTH = 64
_TOO_DEEP = f"JSON may be nested at most {MAX_JSON_DEPTH} deep"

# PostgreSQL refuses NUL, and UTF-8 has no encoding for half a surrogate pair.
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def clean(text: str) -> str:
    """Replaces the characters that cannot be stored."""
    return _UNSTORABLE.sub("\ufffd", text)


def one_line(value: object) -> str:
    """The value's text with each run of white space made one space, so it cannot pass for a second line."""
    return " ".join(str(value).split())


def shorten(text: str, length: int) -> str:
    """Cuts the text to `length` characters, of which the last is then an ellipsis."""
    return text if len(text) <= length else f"{text[: length - 1]}…"


def escape_closing_tags(text: str) -> str:
    """Keeps a text from closing the tag that holds it in a prompt."""
    return text.replace("</", "<\\/")


def parse_json(text: str | bytes) -> Any:
    """Parses JSON so that it can be stored: strings are cleaned, numbers finite and the depth bounded."""
    try:
        # The hook makes the parser let other threads run, which it would not for the whole of a large text.
        return clean_json(json.loads(text, object_hook=lambda fields: fields))
    except RecursionError:
        raise Invalid(_TOO_DEEP) from None
    except ValueError as error:
        raise Invalid(f"not valid JSON: {error}") from error


def clean_json(value: Any, depth: int = MAX_JSON_DEPTH) -> Any:
    if depth < 0:
        raise Invalid(_TOO_DEEP)
    match value:
        case str():
            return clean(value)
        case list():
            return [clean_json(item, depth - 1) for item in value]
        case dict():
            return {clean(key): clean_json(item, depth - 1) for key, item in value.items()}
        case float() if not math.isfinite(value):
            raise ValueError("a number is not finite")
        case _:
            return value


def estimate_tokens(text: str) -> int:
    """A high estimate for any tokeniser. It counts bytes, since other scripts cost more than Latin."""
    return (len(text.encode()) * 2 + 6) // 7


def clip(text: str, max_tokens: int) -> str:
    """Keeps the start and the end of a text that is too long, and says what was left out."""
    if estimate_tokens(text) <= max_tokens:
        return text
    raw = text.encode()
    half = max(0, max_tokens * 7 // 2 - 50) // 2
    start, end = raw[:half].decode(errors="ignore"), raw[len(raw) - half :].decode(errors="ignore")
    return f"{start}\n[{len(text) - len(start) - len(end)} characters left out]\n{end}"


def printable_line(text: str, max_characters: int) -> str:
    """The start of an untrusted text on one line, with spaces in place of control characters."""
    return " ".join("".join(c if c.isprintable() else " " for c in text[:max_characters]).split())
