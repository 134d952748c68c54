"""Extracts the readable text from a web page."""

import re

from lxml import etree, html

from souveraine.domain.text import one_line
from souveraine.errors import Invalid

_UNSEEN = ("head", "script", "style", "noscript", "template", "svg", "nav", "iframe", "select")
_BLOCKS = (
    *("p", "div", "br", "li", "tr", "pre", "blockquote", "section", "article", "header", "footer"),
    *("h1", "h2", "h3", "h4", "h5", "h6", "dt", "dd", "figcaption", "table"),
)
_SPACE = re.compile(r"\s+")


def decoded(body: bytes, charset: str | None) -> str:
    try:
        return body.decode(charset or "utf-8-sig", errors="replace")
    except (LookupError, ValueError):
        raise Invalid("the page is in an unknown encoding") from None


def from_html(body: bytes, charset: str | None) -> tuple[str, str]:
    """The title and the text, with each link's target after its words."""
    try:
        page = html.document_fromstring(
            body, html.HTMLParser(encoding=charset, remove_comments=True, remove_pis=True)
        )
    except LookupError:
        raise Invalid("the page is in an unknown encoding") from None
    except etree.LxmlError:
        return "", ""
    title = one_line(page.findtext(".//title") or "")
    etree.strip_elements(page, *_UNSEEN, with_tail=False)
    pieces, preformatted = [], 0
    for event, element in etree.iterwalk(page, events=("start", "end")):
        starts = event == "start"
        if element.tag == "pre":
            preformatted += 1 if starts else -1
        if element.tag in _BLOCKS:
            pieces.append("\n- " if starts and element.tag == "li" else "\n")
        elif not starts and element.tag in ("td", "th"):
            pieces.append(" | ")
        elif not starts and element.tag == "a" and element.get("href", "").startswith(("http", "/")):
            pieces.append(f" ({element.get('href')})")
        words = (element.text if starts else element.tail) or ""
        pieces.append(words if preformatted else _SPACE.sub(" ", words))
    lines = (line.rstrip() for line in "".join(pieces).splitlines())
    return title, "\n".join(filter(None, lines))
