"""Answers a search from one index: filters the chunks, ranks them and picks the hits. It blocks."""

import json
import sqlite3
from collections.abc import Iterator
from datetime import datetime
from itertools import islice
from zoneinfo import ZoneInfo

import numpy as np

from souveraine.v1 import search_pb2 as pb
from souveraine_memfs.search import cues, ranking
from souveraine_memfs.search.chunks import hash64
from souveraine_memfs.search.database import state_of
from souveraine_memfs.search.hits import HitReader
from souveraine_memfs.search.index import forget_vectors
from souveraine_memfs.search.matched_words import name_matched_words
from souveraine_memfs.search.periods import periods_in
from souveraine_memfs.search.table import ChunkTable, Mask, Rows
from souveraine_memfs.search.vectors import Floats, Vectors
from souveraine_memfs.search.words import MAX_QUERY_WORDS, keywords_of, words_of

_FOLLOW_UP_WORDS = 8
"""A query with more keywords stands by itself."""
_WITH_TAGS = """
SELECT id FROM pieces INDEXED BY pieces_with_tags WHERE length(tags) > 2
AND (SELECT count(DISTINCT value) FROM json_each(tags) WHERE value IN (SELECT value FROM json_each(?))) >= ?
"""


def find(
    db: sqlite3.Connection, table: ChunkTable, request: pb.FindRequest, scope: pb.Scope, query: Vectors | None
) -> list[pb.Hit]:
    state = state_of(db)
    if query and state.probe and not query.same_model(state.probe):
        state = forget_vectors(db, state.model, query.probe)
    table.follow(db, state)
    allowed = _allowed(db, table, request, scope.folder)
    if not allowed.any():
        return []
    words = _keywords(table, request)
    if request.query.strip():
        signals = _signals(db, table, request, words, query if state.probe and state.embedded else None)
        scores = _scores(table, request.mode, signals, allowed)
        found = allowed & (scores > 0)
        if request.recalling:
            found = ranking.worth_recalling(ranking.relevance(table, signals), scores, found)
        elif request.only_matches:
            found &= ranking.matching(table, signals, _nonsense(table, query, signals))
        elif (
            request.sources != [pb.SOURCE_DOCUMENT]
            and (files := found & (table["source"] > pb.SOURCE_PASSAGE)).any()
        ):
            found &= ~files | (ranking.relevance(table, signals) >= 1)
    else:
        scores = np.zeros(len(table), np.float32)
        found = allowed & (table["source"] <= pb.SOURCE_PASSAGE)
    reader = HitReader(db, table, request, scope, words, allowed)
    best = islice(_best_rows(table, scores, found, request.limit), request.limit)
    hits = [reader.hit(row, rank, float(scores[row])) for rank, row in enumerate(best)]
    if request.only_matches:
        name_matched_words(hits, words)
    return hits


def _nonsense(table: ChunkTable, query: Vectors | None, signals: ranking.QuerySignals) -> Floats | None:
    """For each chunk, how near it or the query is to the nearest of the query's other rows."""
    if query is None or signals.similarities is None:
        return None
    own, others = query.rows[0], query.rows[1:]
    nearest: Floats = np.max([table.similarities(row) for row in others], axis=0)
    return nearest.clip(min=(others @ own).max())


def _allowed(db: sqlite3.Connection, table: ChunkTable, request: pb.FindRequest, folder: str) -> Mask:
    allowed = np.isin(table["source"], request.sources)
    if request.conversation_id:
        allowed &= table["thread"] == hash64(request.conversation_id)
    if request.speaker:
        named = [set(table.names.get(word, ())) for word in words_of(request.speaker)]
        allowed &= np.isin(table["speaker"], list(set.intersection(*named or [set()])))
    if request.HasField("start"):
        allowed &= table["time"] >= request.start - 1e-6  # Clients see times to the microsecond.
    if request.HasField("end"):
        allowed &= (table["time"] <= request.end + 1e-6) & np.isfinite(table["time"])
    if request.except_ids:
        allowed &= ~np.isin(table["ref"], [hash64(each) for each in request.except_ids])
    if tags := sorted(set(request.tags)):
        needed = len(tags) if request.all_tags else 1
        allowed &= table.mask(table.rows_of(db, _WITH_TAGS, [json.dumps(tags), needed]))
    if folder := folder.strip("/"):
        inside = "SELECT id FROM pieces WHERE path > ? AND path < ?"
        allowed &= table.mask(table.rows_of(db, inside, [f"{folder}/", f"{folder}0"]))
    return allowed


def _keywords(table: ChunkTable, request: pb.FindRequest) -> list[str]:
    every_word = words_of(request.query)
    words = keywords_of(every_word, chatting=request.recalling)
    if request.mode == pb.SEARCH_MODE_HYBRID and min(request.sources) < pb.SOURCE_PASSAGE:
        # In a chat, a name is mostly said by the others.
        words = [word for word in words if word not in table.names] or words
    if not words and not request.recalling:
        return list(dict.fromkeys(every_word))[:MAX_QUERY_WORDS]
    return words


def _signals(
    db: sqlite3.Connection,
    table: ChunkTable,
    request: pb.FindRequest,
    words: list[str],
    query: Vectors | None,
) -> ranking.QuerySignals:
    def holding(word: str) -> Rows:
        return table.rows_of(db, "SELECT rowid AS id FROM words WHERE words MATCH ?", [f'"{word}"'])

    def speakers_in(words: list[str]) -> list[int]:
        return sorted({speaker for word in words for speaker in table.names.get(word, ())})

    earlier = keywords_of(words_of(request.earlier), chatting=True) if len(words) <= _FOLLOW_UP_WORDS else []
    return ranking.QuerySignals(
        matches=[holding(word) for word in words],
        earlier_matches=[holding(word) for word in earlier if word not in words and word not in table.names],
        similarities=table.similarities(query.rows[0]) if query else None,
        unrelated=query.unrelated if query else 0,
        speakers=speakers_in(keywords_of(words_of(request.query))) or speakers_in(earlier),
        periods=periods_in(request.query, datetime.now(ZoneInfo(request.timezone or "UTC"))),
        asks_when=cues.asks_when(request.query),
    )


def _scores(
    table: ChunkTable, mode: pb.SearchMode.ValueType, signals: ranking.QuerySignals, allowed: Mask
) -> Floats:
    if mode == pb.SEARCH_MODE_HYBRID:
        return ranking.hybrid(table, signals, allowed)
    keywords = ranking.bm25(table, signals)
    if mode == pb.SEARCH_MODE_KEYWORDS or signals.similarities is None:
        return keywords
    return np.where(np.isnan(signals.similarities), keywords, (1 + signals.similarities) / 2)


def _best_rows(table: ChunkTable, scores: Floats, allowed: Mask, batch: int) -> Iterator[int]:
    """The best chunk of each message, passage or file. Among equals, the newest comes first."""
    seen = set()
    rows = np.flatnonzero(allowed)
    while len(rows):
        batch = min(len(rows), 4 * batch)
        leading = scores[rows] >= np.partition(scores[rows], -batch)[-batch]
        top, rows = rows[leading], rows[~leading]
        part, place = table["place"][top] & 0xFFFF, table["place"][top] >> 16
        order = np.lexsort((part, table["ref"][top], -place, -table["time"][top], -scores[top]))
        for row in top[order]:
            if (ref := table["ref"][row]) not in seen:
                seen.add(ref)
                yield int(row)
