"""Reads a large JSON file one entry at a time."""

import codecs
import re
from collections.abc import Iterator
from typing import IO, Any

import ijson  # type: ignore[import-untyped]

from souveraine.errors import Invalid, TooLarge

MAX_ENTRY_BYTES = 64 << 20
_CHUNK_BYTES = 256 << 10
_ESCAPE = re.compile(rb"\\(?:\\|ud[89ab]..\\ud[c-f]..|(ud[89a-f]..))", re.I)


def entries_of(name: str, file: IO[bytes]) -> Iterator[tuple[Any, int]]:
    """The entries of an array, or a lone object, each with the number of bytes that have been read."""
    chunk = file.read(_CHUNK_BYTES).removeprefix(codecs.BOM_UTF8)
    found = ijson.sendable_list()
    parser = ijson.items_coro(found, "item" if chunk.lstrip().startswith(b"[") else "")
    unsent, position, since_entry = bytearray(), 0, 0
    try:
        while chunk:
            position, since_entry = position + len(chunk), since_entry + len(chunk)
            if since_entry > MAX_ENTRY_BYTES:
                raise TooLarge(f"{name} has an entry of over {MAX_ENTRY_BYTES >> 20} MiB")
            # A cut after a quotation mark splits no escape.
            if cut := chunk.rfind(b'"') + 1:
                parser.send(_mended(bytes(unsent) + chunk[:cut]))
                unsent.clear()
            unsent += chunk[cut:]
            while found:
                since_entry = 0
                yield found.pop(0), position
            chunk = file.read(_CHUNK_BYTES)
        if unsent:
            parser.send(bytes(unsent))
        parser.close()
    except (ijson.JSONError, ValueError, ArithmeticError) as error:
        # The library's own message quotes the file.
        where = f"within its first {position:,} bytes"
        raise Invalid(f"{name} is cut short, or is not valid JSON in UTF-8 {where}") from error
    yield from ((entry, position) for entry in found)


def _mended(text: bytes) -> bytes:
    """Exports hold halves of emojis, which ijson refuses or joins to the next character."""
    return _ESCAPE.sub(lambda escape: rb"\ufffd" if escape[1] else escape[0], text)
