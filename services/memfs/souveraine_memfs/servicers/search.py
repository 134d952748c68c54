"""The `Search` gRPC service: waits briefly for each index, queries it and merges the hits."""

import sqlite3
import threading
import time
from functools import partial
from typing import TYPE_CHECKING

from cachetools import LRUCache

from souveraine.errors import Damaged, Invalid, NotFound, TooLarge
from souveraine.v1 import search_pb2 as pb
from souveraine.v1.memfs_pb2 import Repository
from souveraine.v1.search_pb2_grpc import SearchServicer
from souveraine_memfs.search.cues import is_question
from souveraine_memfs.search.embedder import Embedder
from souveraine_memfs.search.index import Backlog
from souveraine_memfs.search.indexer import Indexer
from souveraine_memfs.search.words import keywords_of, words_of
from souveraine_memfs.storage.repository import Address, Repo
from souveraine_memfs.volume.volume import Volume

if TYPE_CHECKING:
    from souveraine_memfs.search.table import ChunkTable
    from souveraine_memfs.search.vectors import Vectors

MAX_SCOPES = 1000
MAX_HITS = 1000
QUERY_CHARACTERS = 2000
_WAIT_SECONDS = 5.0
_RECALL_WAIT_SECONDS = 0.2
_FEW_CHUNKS = 64
"""A search waits for this many vectors, so that it finds by meaning what was just written."""
_TABLE_BYTES = 128 << 20


class SearchService(SearchServicer):
    def __init__(self, volume: Volume, indexer: Indexer, embedder: Embedder) -> None:
        self._volume, self._indexer, self._embedder = volume, indexer, embedder
        self._tables: LRUCache[Address, ChunkTable] = LRUCache(
            _TABLE_BYTES, lambda table: min(table.size, _TABLE_BYTES)
        )
        self._tables_lock = threading.Lock()

    async def Find(self, request: pb.FindRequest, context: object) -> pb.Findings:
        if len(request.scopes) > MAX_SCOPES or request.limit > MAX_HITS:
            raise TooLarge(f"a search may cover {MAX_SCOPES:,} repositories and give {MAX_HITS:,} results")
        if request.limit < 1:
            raise Invalid("limit must be at least 1")
        request.query = request.query[:QUERY_CHARACTERS]
        has_topic = _has_topic(request.query)
        if request.recalling and not has_topic and not is_question(request.query):
            return pb.Findings()
        timeout = _RECALL_WAIT_SECONDS if request.recalling else _WAIT_SECONDS
        deadline = time.monotonic() + timeout
        by_meaning = request.mode != pb.SEARCH_MODE_KEYWORDS and bool(request.query.strip())
        embed = partial(self._embedder.query, with_nonsense=request.only_matches)
        query = await embed(request.query, timeout) if by_meaning else None
        if request.recalling:
            # Only a vector tells "Who am I?" from "How are you?".
            if self._embedder.is_small_talk(query) if query else not has_topic:
                return pb.Findings()
            if not has_topic and _has_topic(request.earlier):
                # "And when was that?" has no topic but that of the exchange before it.
                request.query, request.earlier = f"{request.query} {request.earlier}", ""
                query = await self._embedder.query(request.query, deadline - time.monotonic())
        hits: list[pb.Hit] = []
        notices = [self._embedder_notice(request.mode) if by_meaning and not query else ""]
        for scope in request.scopes:
            try:
                found = await self._find(request, scope, query, deadline)
            except NotFound:
                # An agent may be deleted meanwhile, and a shared repository is made by its first write.
                continue
            except Damaged as error:
                if len(request.scopes) == 1:
                    raise
                notices.insert(0, f"Not everything was searched, since {error}.")
            else:
                hits += found.hits
                notices.append(found.notice)
        hits.sort(key=lambda hit: (-hit.score, -hit.created_at))
        return pb.Findings(hits=hits[: request.limit], notice=next(filter(None, notices), ""))

    async def IndexStatus(self, request: Repository, context: object) -> pb.IndexState:
        embedder = self._embedder
        backlog = await self._backlog(await self._volume.open(Address.of(request)))
        missing = embedder.state in ("downloading", "unavailable")
        return pb.IndexState(
            unread=backlog.unread,
            unembedded=backlog.unembedded,
            model=embedder.name or "",
            embedder=embedder.state,
            detail=embedder.detail,
            notice=self._embedder_notice(pb.SEARCH_MODE_HYBRID) if missing else _notice(backlog, True),
        )

    async def Reindex(self, request: Repository, context: object) -> pb.IndexState:
        repo = await self._volume.open(Address.of(request))
        await self._indexer.in_thread(repo.address, self._indexer.index(repo).database.discard)
        return await self.IndexStatus(request, context)

    async def _find(
        self, request: pb.FindRequest, scope: pb.Scope, query: "Vectors | None", deadline: float
    ) -> pb.Findings:
        repo = await self._volume.open(Address.of(scope.repository))
        index = self._indexer.index(repo)

        def search(db: sqlite3.Connection) -> tuple[list[pb.Hit], bool]:
            from souveraine_memfs.search.query import find
            from souveraine_memfs.search.table import ChunkTable

            with self._tables_lock:
                table = self._tables.pop(repo.address, None)
            table = ChunkTable() if table is None else table
            hits = find(db, table, request, scope, query)
            with self._tables_lock:
                self._tables[repo.address] = table
            return hits, db.in_transaction or not len(table)

        for _ in range(2):
            backlog = await self._catch_up(repo, request, query is not None, deadline)
            hits, reset = await self._indexer.in_thread(repo.address, lambda: index.database.run(search))
            if not reset:
                break
            # The search itself came upon damage, or upon another model's vectors.
            backlog = await self._backlog(repo)
            if backlog.model_changed:
                break
        return pb.Findings(hits=hits, notice=_notice(backlog, query is not None))

    async def _catch_up(
        self, repo: Repo, request: pb.FindRequest, by_meaning: bool, deadline: float
    ) -> Backlog:
        if request.recalling:
            # The journal's newest lines are those that the turn has in its context.
            backlog = await self._backlog(repo, prioritise=False)
            if not backlog.beyond_journal:
                return backlog
        while True:
            backlog = await self._backlog(repo)
            soon = by_meaning and self._embedder.state == "ready" and 0 < backlog.unembedded <= _FEW_CHUNKS
            worth_waiting = backlog.unread or (soon and not backlog.model_changed)
            if not worth_waiting or time.monotonic() > deadline:
                return backlog
            await self._indexer.progress()

    async def _backlog(self, repo: Repo, *, prioritise: bool = True) -> Backlog:
        index = self._indexer.index(repo)
        backlog = await self._indexer.in_thread(
            repo.address, lambda: index.backlog(repo, self._embedder.name)
        )
        if prioritise and (backlog.unread or backlog.unembedded):
            self._indexer.prioritise(repo, reading=bool(backlog.unread))
        elif backlog.unread or backlog.unembedded:
            self._indexer.head_moved(repo)
        return backlog

    def _embedder_notice(self, mode: pb.SearchMode.ValueType) -> str:
        state, detail = self._embedder.state, self._embedder.detail
        if state == "off":
            return "Keywords only: no embedder is set." if mode == pb.SEARCH_MODE_VECTORS else ""
        cause = f" ({detail})" if detail else ""
        return f"Keywords only: the embedder is {'slow to answer' if state == 'ready' else state}{cause}."


def _has_topic(text: str) -> bool:
    return bool(keywords_of(words_of(text), chatting=True))


def _notice(backlog: Backlog, by_meaning: bool) -> str:
    if by_meaning and backlog.model_changed and backlog.unembedded:
        return "The embedder changed: keywords stand in until everything is embedded again."
    if backlog.unread:
        return "The index is still catching up, so some memories may be missing."
    if by_meaning and backlog.unembedded:
        return "Some memories are not embedded yet, and are found by keywords only."
    return ""
