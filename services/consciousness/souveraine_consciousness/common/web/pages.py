"""Fetches a web page as text, checking the host of every redirect."""

import asyncio
from dataclasses import dataclass
from urllib.parse import quote, urljoin

from souveraine.domain.text import clean
from souveraine.errors import Invalid, Unavailable
from souveraine.runtime.addresses import Resolver, check_url, host_and_port, system_resolver
from souveraine.settings import Settings
from souveraine_consciousness.common.guard import Guard

SECONDS = 20.0
MAX_REDIRECTS = 5

_MARKUP = ("text/html", "application/xhtml+xml")


@dataclass(frozen=True)
class WebPage:
    url: str
    """Where the redirects ended."""
    title: str
    text: str
    cut_short: bool


def scope_of(url: str) -> str:
    return f"net:{host_and_port(url)[0]}"


async def fetch_page(
    settings: Settings,
    guard: Guard,
    url: str,
    *,
    seconds: float = SECONDS,
    resolve: Resolver = system_resolver,
) -> WebPage:
    """Raises `Invalid`, `Forbidden` or `Unavailable`."""
    try:
        async with asyncio.timeout(seconds):
            return await _follow(settings, guard, url, resolve)
    except TimeoutError:
        raise Unavailable(f"the page did not arrive within {seconds:g} s") from None


async def _follow(settings: Settings, guard: Guard, url: str, resolve: Resolver) -> WebPage:
    from souveraine_consciousness.common import page_text
    from souveraine_consciousness.common.web import client

    for _ in range(MAX_REDIRECTS + 1):
        # Before the lookup, which itself tells the host's name servers something.
        await guard.authorize_once([scope_of(url)])
        async with guard.auditing_refusal(scope_of(url)):
            to = await check_url(url, settings.network.allowed_hosts, resolve=resolve)
        answer = await client.get(url, to.host, addresses=to.addresses)
        if answer.location is None:
            break
        url = _redirected(url, answer.location)
    else:
        raise Unavailable(f"the page redirects more than {MAX_REDIRECTS} times")
    if answer.status >= 300:
        raise Unavailable(f"{to.host} answered with status {answer.status}")
    if answer.content_type in _MARKUP:
        title, text = await asyncio.to_thread(page_text.from_html, answer.body, answer.charset)
    elif answer.content_type.startswith("text/") or answer.content_type.endswith(("json", "xml")):
        title, text = "", page_text.decoded(answer.body, answer.charset)
    else:
        raise Invalid(f"the page is {answer.content_type[:100]}, not text")
    return WebPage(url, clean(title), clean(text), answer.cut_short)


def _redirected(url: str, location: str) -> str:
    try:
        return urljoin(url, quote(location, safe="%/:?#[]@!$&'()*+,;="))
    except ValueError:
        raise Invalid("the page redirects to a malformed URL") from None
