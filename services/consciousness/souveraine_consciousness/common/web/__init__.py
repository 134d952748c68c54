"""The web, for tools and passes. Each host is put to the agent's constitution as `net:HOST`."""

from souveraine_consciousness.common.web.pages import WebPage, fetch_page
from souveraine_consciousness.common.web.searxng import WebResult, search_web

__all__ = ["WebPage", "WebResult", "fetch_page", "search_web"]
