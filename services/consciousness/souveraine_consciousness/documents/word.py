"""The text of a DOCX file."""

import zipfile
import zlib
from collections.abc import Iterator
from typing import IO

import docx
from docx.opc.constants import RELATIONSHIP_TYPE
from docx.oxml.exceptions import XmlchemyError
from docx.oxml.ns import qn
from docx.oxml.parser import parse_xml
from docx.oxml.xmlchemy import BaseOxmlElement
from lxml import etree

from souveraine.domain.text import one_line
from souveraine.errors import Invalid
from souveraine_consciousness.documents.reading import SCANNED

_OLE_MARK = b"\xd0\xcf\x11\xe0"
_MARGINS = (
    RELATIONSHIP_TYPE.HEADER,
    RELATIONSHIP_TYPE.FOOTER,
    RELATIONSHIP_TYPE.FOOTNOTES,
    RELATIONSHIP_TYPE.ENDNOTES,
)
_BAD_ZIP = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError)
_BAD_CONTENT = (KeyError, ValueError, SyntaxError, AttributeError, TypeError, XmlchemyError)
"""The library takes for granted that a part holds what its name says."""
_LEFT_OUT = ("del", "moveFrom", "Fallback")
_MAX_COLUMNS = 63
"""As in Word."""


def read(file: IO[bytes]) -> str:
    # Word wraps an encrypted file in the container of its older format.
    if file.read(len(_OLE_MARK)) == _OLE_MARK:
        raise Invalid("it is encrypted, or in Word's older format; save it as DOCX without a password")
    try:
        document = docx.Document(file)
        margins = [each.target_part.blob for each in document.part.rels.values() if each.reltype in _MARGINS]
        notes = [line for blob in margins for line in _lines(parse_xml(blob)) if line.strip()]
        text = "\n".join([*_lines(document.element.body), *dict.fromkeys(notes)])
    except (*_BAD_ZIP, *_BAD_CONTENT) as error:
        if isinstance(error, etree.XMLSyntaxError) and error.code == etree.ErrorTypes.ERR_NO_MEMORY:
            raise MemoryError from error
        raise Invalid("it is damaged, or is not a DOCX file") from error
    if not text.strip() and len(document.inline_shapes):
        raise Invalid(SCANNED)
    return text


def _lines(parent: BaseOxmlElement) -> Iterator[str]:
    """A line for each paragraph and table row.

    The library's own `text` leaves out tracked insertions, form fields and text boxes.
    """
    for child in _children(parent):
        if child.tag == qn("w:p"):
            yield "".join(_words(child))
            yield from (line for box in _text_boxes(child) for line in _lines(box))
        elif child.tag == qn("w:tr"):
            yield " | ".join(_cells(child))
        else:
            yield from _lines(child)


def _children(parent: BaseOxmlElement) -> Iterator[BaseOxmlElement]:
    return (each for each in parent.iterchildren("*") if str(each.tag).rpartition("}")[2] not in _LEFT_OUT)


def _words(parent: BaseOxmlElement) -> Iterator[str]:
    for child in _children(parent):
        if child.tag == qn("w:r"):
            yield child.text or ""
            yield from (word for base in child.iterfind(f"*/{qn('w:rubyBase')}") for word in _words(base))
        elif child.tag == qn("m:oMath"):
            yield "[equation]"  # Its characters alone would say something else: 12 for a half.
        else:
            yield from _words(child)


def _text_boxes(parent: BaseOxmlElement) -> Iterator[BaseOxmlElement]:
    for child in _children(parent):
        yield from [child] if child.tag == qn("w:txbxContent") else _text_boxes(child)


def _cells(row: BaseOxmlElement) -> Iterator[str]:
    """One for each column, so that those after a merged cell stay under their headings."""
    for cell in row.iterchildren(qn("w:tc"), qn("w:sdt")):
        yield one_line(" ".join(_lines(cell)))
        if (span := cell.find(f"{qn('w:tcPr')}/{qn('w:gridSpan')}")) is not None:
            yield from [""] * (min(int(span.get(qn("w:val"), 1)), _MAX_COLUMNS) - 1)
