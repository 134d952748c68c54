"""Answers a search from one index: filters the chunks, ranks them and builds the hits. It blocks."""

import json
import sqlite3
from collections.abc import Iterator
from datetime import datetime
from itertools import islice
from zoneinfo import ZoneInfo

import numpy as np

from souveraine.v1 import search_pb2 as pb
from souveraine_memfs.search import cues, ranking
from souveraine_memfs.search.chunks import Chunk, hash64
from souveraine_memfs.search.database import state_of
from souveraine_memfs.search.index import CHUNK_COLUMNS, forget_vectors
from souveraine_memfs.search.periods import periods_in
from souveraine_memfs.search.table import ChunkTable, Mask
from souveraine_memfs.search.vectors import Floats, Vectors
from souveraine_memfs.search.words import MAX_QUERY_WORDS, keywords_of, words_of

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
    if request.query.strip():
        signals = _signals(db, table, request, query if state.probe and state.embedded else None)
        scores = _scores(table, request.mode, signals)
        allowed &= scores > 0
        needs_relevance = allowed & (request.recalling | (table["source"] > pb.SOURCE_PASSAGE))
        if needs_relevance.any():
            allowed &= ~needs_relevance | ranking.relevant(table, signals)
    else:
        scores = np.zeros(len(table), np.float32)
        allowed &= table["source"] <= pb.SOURCE_PASSAGE
    best = islice(_best_rows(table, scores, allowed, request.limit), request.limit)
    return [_hit(db, request, scope, int(table["id"][row]), float(scores[row])) for row in best]


def _allowed(db: sqlite3.Connection, table: ChunkTable, request: pb.FindRequest, folder: str) -> Mask:
    allowed = np.isin(table["source"], request.sources)
    if request.conversation_id:
        allowed &= table["thread"] == hash64(request.conversation_id)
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


def _signals(
    db: sqlite3.Connection, table: ChunkTable, request: pb.FindRequest, query: Vectors | None
) -> ranking.QuerySignals:
    every_word = words_of(request.query)
    words = keywords_of(every_word, chatting=request.recalling)
    speakers = sorted({speaker for word in words for speaker in table.names.get(word, ())})
    if request.mode == pb.SEARCH_MODE_HYBRID and pb.SOURCE_PASSAGE not in request.sources:
        # In a chat, a name is mostly said by the others.
        words = [word for word in words if word not in table.names] or words
    if not words and not request.recalling:
        words = list(dict.fromkeys(every_word))[:MAX_QUERY_WORDS]
    holding = "SELECT rowid AS id FROM words WHERE words MATCH ?"
    return ranking.QuerySignals(
        matches=[table.rows_of(db, holding, [f'"{word}"']) for word in words],
        similarities=table.similarities(query.rows[0]) if query else None,
        unrelated=query.unrelated if query else 0,
        speakers=speakers,
        periods=periods_in(request.query, datetime.now(ZoneInfo(request.timezone or "UTC"))),
        asks_when=cues.asks_when(request.query),
    )


def _scores(table: ChunkTable, mode: pb.SearchMode.ValueType, signals: ranking.QuerySignals) -> Floats:
    if mode == pb.SEARCH_MODE_HYBRID:
        return ranking.hybrid(table, signals)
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
        order = np.lexsort((table["ref"][top], -table["place"][top], -table["time"][top], -scores[top]))
        for row in top[order]:
            if (ref := table["ref"][row]) not in seen:
                seen.add(ref)
                yield int(row)


def _hit(
    db: sqlite3.Connection, request: pb.FindRequest, scope: pb.Scope, number: int, score: float
) -> pb.Hit:
    chunk = Chunk(*db.execute(f"SELECT {CHUNK_COLUMNS} FROM pieces WHERE id = ?", [number]).fetchone())
    text = chunk.text
    if not request.excerpts and chunk.source <= pb.SOURCE_PASSAGE:
        parts = db.execute("SELECT text FROM pieces WHERE path = ? AND item = ? ORDER BY part", chunk[:2])
        text = "".join(part for (part,) in parts)
    return pb.Hit(
        repository=scope.repository,
        source=pb.Source.ValueType(chunk.source),
        id=chunk.ref,
        path=chunk.path,
        conversation_id=chunk.conversation,
        name=chunk.name,
        text=text,
        tags=json.loads(chunk.tags or "[]"),
        created_at=chunk.time,
        score=round(score, 4),
    )
