"""Extracts the readable text from a web page."""

import re
from itertools import islice

from lxml import etree, html

from souveraine.domain.text import one_line
from souveraine.errors import Invalid

_UNSEEN = ("head", "script", "style", "noscript", "template", "svg", "nav", "iframe", "select")
_BLOCKS = (
    *("p", "div", "br", "li", "tr", "pre", "blockquote", "section", "article", "header", "footer"),
    *("h1", "h2", "h3", "h4", "h5", "h6", "dt", "dd", "figcaption", "table"),
)
_SPACE = re.compile(r"\s+")
# Browsers show what follows these tags, and the parser drops it.
_END = re.compile(r"</(?:body|html)\s*>", re.IGNORECASE)
_CELLS = ("td", "th")
_CELL_BLOCKS = 4
_SPAN = re.compile(r"[1-9][0-9]?")
_CUT_SHORT = "[The rest of the page is nested too deeply to be read.]"


def decoded(body: bytes, charset: str | None) -> str:
    try:
        return body.decode(charset or "utf-8-sig", errors="replace")
    except (LookupError, ValueError):
        raise Invalid("the page is in an unknown encoding") from None


def from_html(body: bytes, charset: str | None) -> tuple[str, str]:
    """The title and the text, with each link's target after its words."""
    from w3lib.encoding import html_to_unicode

    # The parser's own decoding stops at the first character that it does not know.
    markup = html_to_unicode(charset and f"text/html; charset={charset}", body)[1]
    parser = html.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True)
    try:
        page = html.document_fromstring(_END.sub("", markup).encode(), parser)
    except etree.LxmlError:
        page = html.Element("html")
    if parser.error_log.filter_types(etree.ErrorTypes.ERR_NO_MEMORY):
        raise MemoryError
    title = one_line(page.findtext(".//title") or "")
    etree.strip_elements(page, *_UNSEEN, with_tail=False)
    pieces, preformatted = [], 0
    in_value = False
    for event, element in etree.iterwalk(page, events=("start", "end")):
        starts = event == "start"
        if element.tag == "pre":
            preformatted += 1 if starts else -1
        if element.tag in _CELLS:
            in_value = starts and _holds_value(element)
            if not starts:
                spans = element.get("colspan", "")
                pieces.append(" | " * (int(spans) if _SPAN.fullmatch(spans) else 1))
        elif element.tag in _BLOCKS and in_value:
            pieces.append(" ")
        elif element.tag in _BLOCKS:
            pieces.append("\n- " if starts and element.tag == "li" else "\n")
        elif not starts and element.tag == "a" and element.get("href", "").startswith(("http", "/")):
            pieces.append(f" ({element.get('href')})")
        words = (element.text if starts else element.tail) or ""
        pieces.append(words if preformatted else _SPACE.sub(" ", words))
    if parser.error_log.filter_from_fatals():
        pieces.append(f"\n{_CUT_SHORT}")
    lines = (line.rstrip() for line in "".join(pieces).splitlines())
    return title, "\n".join(filter(None, lines))


def _holds_value(cell: html.HtmlElement) -> bool:
    """Whether a table's cell belongs on its row's line. Tables also lay out whole pages."""
    return len(list(islice(cell.iter(*_BLOCKS), _CELL_BLOCKS + 1))) <= _CELL_BLOCKS and all(
        cell.find(f".//{tag}") is None for tag in ("table", "pre")
    )
