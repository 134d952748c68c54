"""Finds the JSON in an answer that was meant to be nothing else."""

import json
import re
from typing import Any

_DECODER = json.JSONDecoder(strict=False)
_OBJECT = re.compile(r'\{\s*["}]')
_MAX_OBJECTS = 100


def find_json(text: str) -> tuple[Any] | None:
    """The value, bare, fenced or as the last object among words. In a tuple, since it may be null."""
    for whole in (text, text.strip().strip("`").removeprefix("json")):
        try:
            return (_DECODER.decode(whole),)
        except (ValueError, RecursionError):
            continue
    found, position = None, 0
    for _ in range(_MAX_OBJECTS):
        if not (start := _OBJECT.search(text, position)):
            break
        try:
            value, position = _DECODER.raw_decode(text, start.start())
            found = (value,)
        except json.JSONDecodeError as error:
            # On from the fault, so that a part of a cut-off answer does not pass for the whole.
            found, position = None, max(error.pos, start.end())
        except (ValueError, RecursionError):
            return None
    return found
