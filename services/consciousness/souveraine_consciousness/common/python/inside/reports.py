"""Puts a value or an error into a report, within a limit."""

import json
import traceback
from typing import Any

_ERROR_CHARACTERS = 10_000


def within(value: Any, limit: int) -> Any:
    """The value as JSON can hold it, or else as text."""
    text = value
    if not isinstance(value, str):
        try:
            text = json.dumps(value, ensure_ascii=False, allow_nan=False, default=_dumped)
            value = json.loads(text)
        except (TypeError, ValueError):
            text = value = str(value)
    return value if len(text) <= limit else f"{text[:limit]}\n[{len(text) - limit} characters left out]"


def described(error: BaseException, filename: str) -> str:
    lines = [at.lineno for at in traceback.extract_tb(error.__traceback__) if at.filename == filename]
    where = f" (line {lines[-1]})" if lines else ""
    return f"{type(error).__name__}: {str(error)[:_ERROR_CHARACTERS]}{where}"


def _dumped(value: Any) -> Any:
    if not hasattr(value, "model_dump"):
        raise TypeError
    return value.model_dump(mode="json")
