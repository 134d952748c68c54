"""Which reader a file needs."""

import codecs
from pathlib import PurePosixPath
from typing import Literal

from souveraine.errors import Invalid

Kind = Literal["pdf", "docx", "html", "text"]

HEAD_BYTES = 4096
MEDIA_TYPES: dict[Kind, str] = {
    "pdf": "application/pdf",
    "docx": "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
    "html": "text/html",
    "text": "text/plain",
}
_SUFFIXES: dict[str, Kind] = {
    ".pdf": "pdf",
    ".docx": "docx",
    ".html": "html",
    ".htm": "html",
    ".xhtml": "html",
}
_TEXT_TYPES = {".md": "text/markdown", ".csv": "text/csv", ".json": "application/json"}
_WIDE_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)


def kind_of(name: str, declared_type: str, head: bytes) -> Kind:
    """Judges by the file's first bytes, then its name, then its sender's word. Refuses any other format."""
    if head.startswith(b"%PDF-"):
        return "pdf"
    declared = declared_type.partition(";")[0].strip().lower()
    by_type: Kind = next((kind for kind, media_type in MEDIA_TYPES.items() if media_type == declared), "text")
    kind = _SUFFIXES.get(_suffix(name), "text" if _suffix(name) in (".txt", *_TEXT_TYPES) else by_type)
    is_binary = (b"\0" in head and not head.startswith(_WIDE_MARKS)) or head.startswith(b"{\\rtf")
    if kind in ("html", "text") and is_binary:
        raise Invalid(
            f"{name} is not in a format that can be read. "
            "Send PDF, DOCX, HTML, or text such as Markdown, CSV, JSON and source code."
        )
    return kind


def media_type_of(name: str, kind: Kind) -> str:
    return _TEXT_TYPES.get(_suffix(name), "text/plain") if kind == "text" else MEDIA_TYPES[kind]


def _suffix(name: str) -> str:
    return PurePosixPath(name).suffix.lower()
