"""Turns a file into parts of text. It runs only in the reading process, which loads the library it needs."""

import json
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import IO, TYPE_CHECKING

from souveraine.domain.documents.kinds import Kind
from souveraine.errors import Invalid

if TYPE_CHECKING:
    from docx.oxml.xmlchemy import BaseOxmlElement

MAX_PAGES = 5000
MAX_CHARACTERS = 20_000_000
PART_CHARACTERS = 8000
_MAX_PAGE_CHARACTERS = 1_000_000
_NAMED_PAGES = 10
_OLE_MARK = b"\xd0\xcf\x11\xe0"
_TOO_LONG = f"it has more than the {MAX_CHARACTERS:,} characters of text that a document may have"

Progress = Callable[[int, int], None]
"""Is told how many pages have been read, and how many there are."""


@dataclass
class Reading:
    parts: list[str] = field(default_factory=list)
    remark: str = ""
    """What is missing from the text."""


def read(kind: Kind, file: IO[bytes], progress: Progress) -> Reading:
    """Raises `Invalid` with the reason why the file cannot be read."""
    if kind == "pdf":
        reading = _pdf(file, progress)
    else:
        text = {"docx": _docx, "html": _html, "text": _text}[kind](file)
        if len(text) > MAX_CHARACTERS:
            raise Invalid(_TOO_LONG)
        reading = Reading(list(in_parts(_with_plain_line_ends(text))))
    if not any(part.strip() for part in reading.parts):
        raise Invalid("it holds no text")
    return reading


def in_parts(text: str) -> Iterator[str]:
    """Splits after lines, or else after words. Nothing is left out."""
    start = 0
    while start < len(text):
        end = start + PART_CHARACTERS
        if end < len(text):
            middle = start + PART_CHARACTERS // 2
            end = text.rfind("\n", middle, end) + 1 or text.rfind(" ", middle, end) + 1 or end
        yield text[start:end]
        start = end


def _with_plain_line_ends(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _pdf(file: IO[bytes], progress: Progress) -> Reading:
    import pypdfium2 as pdfium  # type: ignore[import-untyped]

    pages, scanned, size = list[str](), list[int](), 0
    try:
        pdf = pdfium.PdfDocument(file)
        if len(pdf) > MAX_PAGES:
            raise Invalid(f"it has {len(pdf):,} pages, and a document may have {MAX_PAGES:,}")
        for number, page in enumerate(pdf, 1):
            # PDFium puts U+FFFE where a word was hyphenated at the end of a line.
            text = _with_plain_line_ends(page.get_textpage().get_text_range()).replace("\ufffe", "")
            if not text.strip() and any(page.get_objects([pdfium.raw.FPDF_PAGEOBJ_IMAGE])):
                scanned.append(number)
            page.close()
            if len(text) > _MAX_PAGE_CHARACTERS:
                raise Invalid(f"page {number} has more than {_MAX_PAGE_CHARACTERS:,} characters")
            if (size := size + len(text)) > MAX_CHARACTERS:
                raise Invalid(_TOO_LONG)
            pages.append(text.replace("\f", "\n"))
            progress(number, len(pdf))
    except pdfium.PdfiumError as error:
        if error.err_code in (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY):
            raise Invalid("it is encrypted; save a copy without the password") from error
        raise Invalid("it is damaged, or is not a PDF") from error
    if scanned and not any(page.strip() for page in pages):
        raise Invalid("it is scanned, with images but no text; run it through OCR first")
    more = f" and {len(scanned) - _NAMED_PAGES} more" if len(scanned) > _NAMED_PAGES else ""
    named = ", ".join(map(str, scanned[:_NAMED_PAGES]))
    return Reading(pages, f"scanned pages, which have no text: {named}{more}" if scanned else "")


def _docx(file: IO[bytes]) -> str:
    import docx
    from docx.opc.constants import RELATIONSHIP_TYPE
    from docx.oxml.parser import parse_xml

    # Word wraps an encrypted file in the container of its older format.
    if file.read(len(_OLE_MARK)) == _OLE_MARK:
        raise Invalid("it is encrypted, or in Word's older format; save it as DOCX without a password")
    try:
        document = docx.Document(file)
        kinds = (
            RELATIONSHIP_TYPE.HEADER,
            RELATIONSHIP_TYPE.FOOTER,
            RELATIONSHIP_TYPE.FOOTNOTES,
            RELATIONSHIP_TYPE.ENDNOTES,
        )
        margins = [each.target_part.blob for each in document.part.rels.values() if each.reltype in kinds]
        notes = [line for blob in margins for line in _docx_lines(parse_xml(blob)) if line.strip()]
    except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError) as error:
        raise Invalid("it is damaged, or is not a DOCX file") from error
    text = "\n".join([*_docx_lines(document.element.body), *dict.fromkeys(notes)])
    if not text.strip() and len(document.inline_shapes):
        raise Invalid("it is scanned, with images but no text; run it through OCR first")
    return text


def _docx_lines(parent: "BaseOxmlElement") -> Iterator[str]:
    """A line for each paragraph and table row.

    The library's own `text` leaves out tracked insertions, form fields and text boxes.
    """
    from docx.oxml.ns import qn

    left_out = (qn("w:del"), qn("w:moveFrom"), "{*}Fallback")
    for child in parent.iterchildren("*"):
        if child.tag == qn("w:p"):
            runs = (run for run in child.iter(qn("w:r")) if next(run.iterancestors(*left_out), None) is None)
            yield "".join(run.text or "" for run in runs)
        elif child.tag == qn("w:tr"):
            yield " | ".join(
                " ".join(_docx_lines(cell)) for cell in child.iterchildren(qn("w:tc"), qn("w:sdt"))
            )
        else:
            yield from _docx_lines(child)


def _html(file: IO[bytes]) -> str:
    from souveraine_consciousness.common.page_text import from_html

    content = file.read()
    # Without a declaration the parser would take UTF-8 for Latin-1.
    is_utf8 = content.decode(errors="ignore").encode() == content
    return "\n".join(filter(None, from_html(content, "utf-8" if is_utf8 else None)))


def _text(file: IO[bytes]) -> str:
    content = file.read()
    try:
        return content.decode(json.detect_encoding(content))  # By its byte order mark.
    except UnicodeError as error:
        raise Invalid("it is not UTF-8 or UTF-16 text; save it as UTF-8") from error
