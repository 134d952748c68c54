"""`fetch_webpage` and `web_search`."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from souveraine_consciousness.common.web.pages import fetch_page, scope_of
from souveraine_consciousness.common.web.searxng import search_web
from souveraine_consciousness.tools.definition import Tool, ToolContext

PAGE_CHARACTERS = 20_000
_RESULT_CHARACTERS = 1000


class FetchArguments(BaseModel):
    model_config = ConfigDict(str_strip_whitespace=True)

    url: str
    offset: int = Field(0, ge=0)


class SearchArguments(BaseModel):
    query: str = Field(min_length=1, max_length=1000)


async def _fetch(context: ToolContext, arguments: FetchArguments) -> str:
    page = await fetch_page(context.backend.settings, context.guard, arguments.url)
    end = arguments.offset + PAGE_CHARACTERS
    parts = [page.title, page.text[arguments.offset : end] or "(no text)"]
    if end < len(page.text):
        parts.append(f"[There is more: fetch again with offset {end}.]")
    elif page.cut_short:
        parts.append("[The page is too large to read further.]")
    return "\n\n".join(filter(None, parts))


async def _search(context: ToolContext, arguments: SearchArguments) -> str:
    found = await search_web(context.backend.settings, context.guard, arguments.query)
    entries = ("\n".join(filter(None, (one.title, one.url, one.content))) for one in found)
    return "\n\n".join(entry[:_RESULT_CHARACTERS] for entry in entries) or "No results."


TOOLS: list[Tool[Any]] = [
    Tool(
        "fetch_webpage",
        "Read a web page as text.",
        FetchArguments,
        _fetch,
        repeatable=True,
        scopes=lambda arguments: [scope_of(arguments.url)],
        urls=lambda arguments: [arguments.url],
    ),
    Tool("web_search", "Search the web.", SearchArguments, _search, repeatable=True),
]
