"""The bodies of Letta's three searches, each of which gives a `SearchQuery`."""

from dataclasses import replace
from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from souveraine.core.memory.search_index import SearchQuery
from souveraine.domain.text import clean
from souveraine.v1 import search_pb2 as pb
from souveraine_gateway.schemas.common import MAX_PAGE, Body, Moment, Tags

_MODES = {"hybrid": pb.SEARCH_MODE_HYBRID, "fts": pb.SEARCH_MODE_KEYWORDS, "vector": pb.SEARCH_MODE_VECTORS}

_PASSAGE_SOURCES = [pb.SOURCE_PASSAGE, pb.SOURCE_FILE, pb.SOURCE_BLOCK, pb.SOURCE_DOCUMENT]

Limit = Annotated[int, Field(ge=1)]


class Searching(Body):
    search_mode: Literal["hybrid", "fts", "vector"] | None = None
    only_matches: bool = False
    """Leaves out what is merely the nearest, and names the words that were found."""

    def search_query(
        self, query: str, limit: int, start: datetime | None, end: datetime | None
    ) -> SearchQuery:
        return SearchQuery(
            query=clean(query),
            mode=_MODES[self.search_mode or "hybrid"],
            only_matches=self.only_matches,
            limit=min(limit, MAX_PAGE),
            start=start.timestamp() if start else None,
            end=end.timestamp() if end else None,
        )


class MessageSearch(Searching):
    query: str
    agent_id: str | None = None
    conversation_id: str | None = None
    roles: list[Literal["user", "assistant", "system"]] | None = None
    start_date: Moment | None = None
    end_date: Moment | None = None
    limit: Limit | None = None


class TaggedSearch(Searching):
    tags: Tags | None = None
    tag_match_mode: Literal["any", "all"] = "any"

    def search_query(
        self, query: str, limit: int, start: datetime | None, end: datetime | None
    ) -> SearchQuery:
        plain = super().search_query(query, limit, start, end)
        return replace(
            plain, sources=_PASSAGE_SOURCES, tags=self.tags or (), all_tags=self.tag_match_mode == "all"
        )


class PassageSearch(TaggedSearch):
    query: str | None = None
    agent_id: str | None = None
    archive_id: str | None = None
    start_date: Moment | None = None
    end_date: Moment | None = None
    limit: Limit | None = None


class ArchivalSearch(TaggedSearch):
    query: str
    start_datetime: Moment | None = None
    end_datetime: Moment | None = None
    top_k: Limit | None = None
