"""Puts a value or an error into a report, within a limit."""

import dataclasses
import json
import traceback
from collections.abc import Set
from typing import Any

_ERROR_CHARACTERS = 10_000


def within(value: Any, limit: int) -> Any:
    """The value as JSON can hold it, or else as text."""
    if not isinstance(value, str):
        try:
            value = json.loads(json.dumps(value, allow_nan=False, default=_dumped))
        except (TypeError, ValueError):
            value = str(value)
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return value if len(text) <= limit else f"{text[:limit]}\n[{len(text) - limit} characters left out]"


def described(error: BaseException, filename: str) -> str:
    lines = [at.lineno for at in traceback.extract_tb(error.__traceback__) if at.filename == filename]
    where = f" (line {lines[-1]})" if lines else ""
    said = str(error) or ("it needs more than tools.memory_mb" if isinstance(error, MemoryError) else "")
    return f"{type(error).__name__}: {said[:_ERROR_CHARACTERS]}{where}"


def _dumped(value: Any) -> Any:
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.asdict(value)
    # As text, a long array loses its middle. As a list, a pandas Series would lose its labels.
    if type(value).__module__ == "numpy" and hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Set):
        return list(value)
    return str(value)
