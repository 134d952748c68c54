"""Web search, through the operator's SearXNG."""

import asyncio

from pydantic import BaseModel, ValidationError

from souveraine.errors import Unavailable
from souveraine.settings import Settings
from souveraine_consciousness.common.guard import Guard
from souveraine_consciousness.common.web.pages import SECONDS, scope_of


class WebResult(BaseModel):
    url: str | None = None
    title: str | None = None
    content: str | None = None
    """A snippet."""


class _Found(BaseModel):
    results: list[WebResult]


async def search_web(settings: Settings, guard: Guard, query: str, limit: int = 5) -> list[WebResult]:
    """Raises `Forbidden`, or `Unavailable`, also when `settings.tools.searxng_url` is not set."""
    if settings.tools.searxng_url is None:
        raise Unavailable("web search is not set up on this server; an operator can set tools.searxng_url")
    from souveraine_consciousness.common.web import client

    url = str(settings.tools.searxng_url).rstrip("/").removesuffix("/search") + "/search"
    await guard.authorize_once([scope_of(url)])
    try:
        async with asyncio.timeout(SECONDS):
            answer = await client.get(url, "SearXNG", query={"q": query, "format": "json"})
    except TimeoutError:
        raise Unavailable(f"SearXNG did not answer within {SECONDS:g} s") from None
    if answer.status != 200:
        advice = "; its search.formats must include json" if answer.status == 403 else ""
        raise Unavailable(f"SearXNG answered with status {answer.status}{advice}")
    try:
        found = _Found.model_validate_json(answer.body).results
    except ValidationError:
        raise Unavailable("tools.searxng_url did not answer as SearXNG does") from None
    return [result for result in found if result.url][:limit]
