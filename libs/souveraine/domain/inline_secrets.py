"""Finds and masks secrets in a URL's path or a program's arguments, where no field marks them."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise

MASK = "********"

_SECRET_NAME = r"[\w-]*(?:token|secret|password|passwd|key|auth|authorization|bearer)"
_SECRET_OPTION = re.compile(rf"-{_SECRET_NAME}", re.IGNORECASE)
_NAMED_VALUE = re.compile(rf"(?:^|[?&]){_SECRET_NAME}(?:=|: ?)(?:bearer |basic )?([^&]+)", re.IGNORECASE)
_URL = re.compile(r"[a-z][a-z0-9+.-]{0,30}://(?:[^/@:]*:([^/]+)@)?[^/?#]*([^?#]*)", re.IGNORECASE)
_RANDOM_NAME = re.compile(r"(?=.*\d)(?=.*[A-Za-z]).{20,}")


def tokens_in_path(path: str) -> list[str]:
    return [name for name in path.split("/") if _RANDOM_NAME.fullmatch(name)]


def tokens_in_arguments(arguments: Sequence[str]) -> list[str]:
    """The values of options and variables that are named like secrets, and the tokens in URLs."""
    found = [
        value
        for option, value in pairwise(arguments)
        if _SECRET_OPTION.fullmatch(option) and value and not value.startswith("-")
    ]
    for argument in arguments:
        found += _NAMED_VALUE.findall(argument)
        for password, path in _URL.findall(argument):
            found += [*filter(None, [password]), *tokens_in_path(path)]
    return found


def masked(text: str, tokens: Iterable[str], mask: str = MASK) -> str:
    """The longest go first, so that a token which holds another leaves nothing behind."""
    for token in sorted(tokens, key=len, reverse=True):
        text = text.replace(token, mask)
    return text
