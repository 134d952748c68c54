"""Finds out whether a text mentions a URL."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import quote, unquote, urljoin, urlsplit

from souveraine.soul._hosts import ascii_host

_BEFORE = r"(?<![A-Za-z0-9_.@-])"
# Punctuation ends a URL only where nothing that could be more of it follows.
_AFTER = r"""(?=$|[\s<>"'`)\]}|#\\]|[^\x00-\x7f]|[.,;:!?*_]+(?![A-Za-z0-9%]))"""
_RELATIVE_LINK = re.compile(r" \((/\S*)\)")
_ESCAPED_LETTERS = re.compile(r"(?:%[89a-fA-F][0-9a-fA-F]|%20)+")


class UrlMention:
    """Finds one URL, whatever its scheme and fragment. Nothing else may differ that could carry data."""

    def __init__(self, url: str) -> None:
        """Raises `ValueError` for a malformed URL."""
        parts = urlsplit(url)
        authority = parts.netloc.lower().removeprefix("www.")
        self._authorities = {authority, ascii_host(authority), _unicode(authority)}
        path, query = parts.path.removesuffix("/"), f"?{parts.query}" if parts.query else ""
        self._pattern = re.compile(
            rf"{_BEFORE}(?i:(?:www\.)?{_any_of(self._authorities)})"
            rf"{_any_of(_spellings(path))}/?{_any_of(_spellings(query))}{_AFTER}"
        )

    def is_in(self, text: str) -> bool:
        text = text.replace("\\/", "/").replace("&amp;", "&")
        lowered = text.lower()
        return any(one in lowered for one in self._authorities) and bool(self._pattern.search(text))

    def is_linked_from(self, page_url: str, text: str) -> bool:
        """Whether a page has a relative link to the URL. Its text has link targets in brackets."""
        lowered = f"{page_url} {text}".lower()
        if not any(one in lowered for one in self._authorities):
            return False
        for link in set(_RELATIVE_LINK.findall(text)):
            with suppress(ValueError):
                if self.is_in(urljoin(page_url, link)):
                    return True
        return False


def strings_in(value: Any) -> Iterator[str]:
    """Every string in a JSON value, at any depth."""
    pending = [value]
    while pending:
        if isinstance(one := pending.pop(), str):
            yield one
        elif isinstance(one, dict | list):
            pending.extend(one.values() if isinstance(one, dict) else one)


def urls_in(arguments: Any) -> list[str]:
    """The arguments that are URLs, any of which a tool may fetch."""
    texts = (text.strip() for text in strings_in(arguments))
    return [text for text in texts if text.lower().startswith(("http://", "https://"))]


def _spellings(part: str) -> set[str]:
    plain = _ESCAPED_LETTERS.sub(lambda escaped: unquote(escaped[0]), part)
    return {part, plain, quote(plain, safe="%/:?#[]@!$&'()*+,;=")}


def _unicode(authority: str) -> str:
    try:
        return re.sub(r"\bxn--([a-z0-9-]+)", lambda label: label[1].encode().decode("punycode"), authority)
    except UnicodeError:
        return authority


def _any_of(spellings: set[str]) -> str:
    return f"(?:{'|'.join(map(re.escape, spellings))})"
