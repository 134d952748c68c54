"""Turns a file into parts of text. It runs only in the reading process, which loads the library it needs."""

import json
import unicodedata
from collections.abc import Iterator
from typing import IO

from souveraine.domain.documents.kinds import Kind
from souveraine.errors import Invalid
from souveraine_consciousness.documents.reading import MAX_CHARACTERS, TOO_LONG, Progress, Reading

PART_CHARACTERS = 8000
_BREAKS = ("\n\n", ".\n", "\n", ". ", " ")
"""Best first. Neither search nor forgetting finds a phrase that lies in two parts."""


def read(kind: Kind, file: IO[bytes], progress: Progress) -> Reading:
    """Raises `Invalid` with the reason why the file cannot be read."""
    if kind == "pdf":
        from souveraine_consciousness.documents import pdf

        reading = pdf.read(file, progress)
        reading.parts = [_plain(page) for page in reading.parts]
    else:
        text = {"docx": _docx, "html": _html, "text": _text}[kind](file)
        if len(text) > MAX_CHARACTERS:
            raise Invalid(TOO_LONG)
        reading = Reading(list(in_parts(_plain(text))))
    if not any(part.strip() for part in reading.parts):
        raise Invalid("it holds no text")
    return reading


def in_parts(text: str) -> Iterator[str]:
    """Nothing is left out."""
    start = 0
    while start < len(text):
        end = start + PART_CHARACTERS
        if end < len(text):
            found = ((text.rfind(mark, start + PART_CHARACTERS // 2, end), mark) for mark in _BREAKS)
            end = next((place + len(mark) for place, mark in found if place >= 0), end)
        yield text[start:end]
        start = end


def _plain(text: str) -> str:
    """As one would type it, with one kind of line end, whole accented letters and no soft hyphens."""
    return unicodedata.normalize("NFC", text.replace("\r\n", "\n").replace("\r", "\n").replace("\xad", ""))


def _docx(file: IO[bytes]) -> str:
    from souveraine_consciousness.documents import word

    return word.read(file)


def _html(file: IO[bytes]) -> str:
    from souveraine_consciousness.common.page_text import from_html

    content = file.read()
    # A page that was saved again as UTF-8 often still declares its old encoding.
    is_utf8 = not content.isascii() and content.decode(errors="ignore").encode() == content
    return "\n".join(filter(None, from_html(content, "utf-8" if is_utf8 else None)))


def _text(file: IO[bytes]) -> str:
    content = file.read()
    try:
        return content.decode(json.detect_encoding(content))  # By its byte order mark.
    except UnicodeError as error:
        raise Invalid('it is not UTF-8 or UTF-16 text; save it as UTF-8 (in Excel, "CSV UTF-8")') from error
