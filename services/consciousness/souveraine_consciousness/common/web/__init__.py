"""Fetching and searching the web. Each host is checked against the constitution as `net:HOST`."""

from souveraine_consciousness.common.web.pages import WebPage, fetch_page
from souveraine_consciousness.common.web.searxng import WebResult, search_web

__all__ = ["WebPage", "WebResult", "fetch_page", "search_web"]
