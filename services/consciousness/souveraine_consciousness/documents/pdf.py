"""The text of a PDF's pages."""

import ctypes
import math
import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import IO

import pypdfium2 as pdfium  # type: ignore[import-untyped]

from souveraine.errors import Invalid
from souveraine_consciousness.documents.reading import MAX_CHARACTERS, SCANNED, TOO_LONG, Progress, Reading

MAX_PAGES = 5000
_MAX_PAGE_CHARACTERS = 1_000_000
_STAMP_CHARACTERS = 100
"""A scan may bear this much real text, such as a page number or the scanner's name."""
_NAMED_PAGES = 10
_SAMPLED_CHARACTERS = 20
# PDFium puts U+FFFE where a line ended in a hyphen.
_BROKEN_WORD = re.compile(r"(\w{0,40})\ufffe(?=(\w{0,40}))")
_COMPOUND = re.compile(r"\b(\w+)-(?=(\w+))")

raw = pdfium.raw


def read(file: IO[bytes], progress: Progress) -> Reading:
    pages, scanned, size = list[str](), list[int](), 0
    try:
        pdf = pdfium.PdfDocument(file)
        pdf.init_forms()
        if len(pdf) > MAX_PAGES:
            raise Invalid(f"it has {len(pdf):,} pages, and a document may have {MAX_PAGES:,}")
        for number, page in enumerate(pdf, 1):
            text = "\n".join(filter(None, [_printed(page), *dict.fromkeys(_filled_in(pdf, page))]))
            if _is_scan(page, text.strip()):
                scanned.append(number)
            page.close()
            if len(text) > _MAX_PAGE_CHARACTERS:
                raise Invalid(f"page {number} has more than {_MAX_PAGE_CHARACTERS:,} characters")
            if (size := size + len(text)) > MAX_CHARACTERS:
                raise Invalid(TOO_LONG)
            pages.append(text.replace("\f", "\n"))
            progress(number, len(pdf))
    except pdfium.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise Invalid("it is encrypted; save a copy without the password") from error
        raise Invalid("it is damaged, or is not a PDF") from error
    only_a_stamp = len(scanned) == len(pages) > 1 and len(set(pages)) == 1
    if only_a_stamp or (scanned and not any(page.strip() for page in pages)):
        raise Invalid(SCANNED)
    more = f" and {len(scanned) - _NAMED_PAGES} more" if len(scanned) > _NAMED_PAGES else ""
    named = ", ".join(map(str, scanned[:_NAMED_PAGES]))
    remark = f"scanned pages, which have little or no text: {named}{more}" if scanned else ""
    return Reading(with_whole_words(pages), remark)


def with_whole_words(pages: list[str]) -> list[str]:
    """Joins the words that lines broke. A hyphen stays where it is part of the word, as in "COVID-19"."""
    compounds = {pair for page in pages for pair in _COMPOUND.findall(page.lower())}

    def join(broken: re.Match[str]) -> str:
        start, end = broken.groups()
        is_compound = end[:1].isdigit() or end.istitle() or (start.lower(), end.lower()) in compounds
        return start + "-" * is_compound

    return [_BROKEN_WORD.sub(join, page) if "\ufffe" in page else page for page in pages]


def _printed(page: pdfium.PdfPage) -> str:
    """PDFium mixes up the lines of a page that is shown sideways, so it is turned upright."""
    text = page.get_textpage()
    count = text.count_chars()
    sample = range(0, count, count // _SAMPLED_CHARACTERS + 1)
    turns = Counter(
        round(raw.FPDFText_GetCharAngle(text, index) / (math.pi / 2)) % 4
        for index in sample
        if not raw.FPDFText_IsGenerated(text, index)
    )
    if turns and (upright := -turns.most_common(1)[0][0] % 4 * 90) != page.get_rotation():
        page.set_rotation(upright)
        text = page.get_textpage()
    return str(text.get_text_range())


def _filled_in(pdf: pdfium.PdfDocument, page: pdfium.PdfPage) -> Iterator[str]:
    """A form's values and what was typed onto the page, neither of which is in its text."""
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, index)
        subtype = raw.FPDFAnnot_GetSubtype(annotation)
        if subtype == raw.FPDF_ANNOT_FREETEXT:
            yield _string(raw.FPDFAnnot_GetStringValue, annotation, b"Contents")
        elif subtype == raw.FPDF_ANNOT_WIDGET and pdf.formenv:
            label, name, value = (
                _string(getter, pdf.formenv, annotation)
                for getter in (
                    raw.FPDFAnnot_GetFormFieldAlternateName,
                    raw.FPDFAnnot_GetFormFieldName,
                    raw.FPDFAnnot_GetFormFieldValue,
                )
            )
            if value:
                yield f"{label or name}: {value}"
        raw.FPDFPage_CloseAnnot(annotation)


def _string(getter: Callable[..., int], *arguments: object) -> str:
    buffer = ctypes.create_string_buffer(size := getter(*arguments, None, 0))
    getter(*arguments, ctypes.cast(buffer, ctypes.POINTER(raw.FPDF_WCHAR)), size)
    return buffer.raw.decode("utf-16-le", "replace").rstrip("\0")


def _is_scan(page: pdfium.PdfPage, text: str) -> bool:
    if len(text) > _STAMP_CHARACTERS:
        return False
    images = [each.get_bounds() for each in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE])]
    covered = sum((right - left) * (top - bottom) for left, bottom, right, top in images)
    return bool(images) and (not text or covered > math.prod(page.get_size()) / 2)
