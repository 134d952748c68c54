"""Writes and parses commit messages: a subject, then trailers for operations, key changes and erasures."""

import hashlib
import re
from collections.abc import Callable, Sequence
from urllib.parse import quote, unquote

from souveraine.domain.credentials import mask
from souveraine.domain.text import printable_line
from souveraine.errors import Invalid

MAX_OPERATION_ID = 1000
MAX_SUBJECT = 200
_TRAILER = "Operation-Id: "
_PREVIOUS_KEY = "Previous-Key: "
ERASED = "Erased-History: "
_OPERATION = re.compile(f"\n{_TRAILER}(.*)")
_HIDDEN = re.compile("#([0-9a-f]{32})")
"""An operation id that is given by its digest. In any other, `#` is quoted."""


def check_operation_id(operation_id: str) -> None:
    if not 0 < len(operation_id) <= MAX_OPERATION_ID:
        raise Invalid(f"a write needs an operation id of 1 to {MAX_OPERATION_ID} characters")


def compose(summary: str, operation_ids: Sequence[str]) -> str:
    subject = printable_line(mask(summary), MAX_SUBJECT) or "Update memory"
    trailers = "".join(f"{_TRAILER}{quote(each, safe=':/')}\n" for each in operation_ids)
    return f"{subject}\n\n{trailers}" if trailers else f"{subject}\n"


def operations_in(message: str) -> list[str]:
    lines = message.split("\n")[1:]
    return [unquote(line.removeprefix(_TRAILER)) for line in lines if line.startswith(_TRAILER)]


def operation_digest(operation_id: str) -> bytes:
    return hashlib.sha256(operation_id.encode()).digest()[:16]


def operation_digests_in(message: str) -> list[bytes]:
    return [
        bytes.fromhex(hidden[1]) if (hidden := _HIDDEN.fullmatch(each)) else operation_digest(unquote(each))
        for each in _OPERATION.findall(message)
    ]


def with_hidden_operations(message: str, must_hide: Callable[[str], bool]) -> str:
    """Replaces some operation ids by their digests, which still make a repeat do nothing."""

    def trailer(found: re.Match[str]) -> str:
        if _HIDDEN.fullmatch(found[1]) or not must_hide(operation_id := unquote(found[1])):
            return found[0]
        return f"\n{_TRAILER}#{operation_digest(operation_id).hex()}"

    return _OPERATION.sub(trailer, message)


def without_operations(message: str) -> str:
    return _OPERATION.sub("", message).rstrip() + "\n"


def compose_erasure(operation_id: str, marks: Sequence[str]) -> str:
    return compose("Erase on request", [operation_id]) + "".join(f"{ERASED}{mark}\n" for mark in marks)


def erased_marks_in(message: str) -> list[str]:
    return re.findall(f"\n{ERASED}([0-9a-f]{{40}})$", message, re.MULTILINE)


def compose_adoption(previous_key: bytes, operation_ids: Sequence[str] = ()) -> str:
    return with_previous_key(compose("Adopt this history under a new key", operation_ids), previous_key)


def with_previous_key(message: str, previous_key: bytes | None) -> str:
    """Sets or removes the message's `Previous-Key` trailer."""
    message = re.sub(f"\n{_PREVIOUS_KEY}[0-9a-f]{{64}}(?=\n)", "", message)
    if not previous_key:
        return message
    gap = "\n" if operations_in(message) else "\n\n"
    return f"{message.rstrip()}{gap}{_PREVIOUS_KEY}{previous_key.hex()}\n"


def previous_key_in(message: str) -> bytes | None:
    """The key that signed the commits before this one, if it was another."""
    match = re.search(f"\n{_PREVIOUS_KEY}([0-9a-f]{{64}})\n", message)
    return bytes.fromhex(match[1]) if match else None


def has_server_trailer(message: bytes) -> bool:
    return any(f"\n{trailer}".encode() in message for trailer in (_TRAILER, _PREVIOUS_KEY, ERASED))
