"""Scores every piece of a table for a query. Pure.

Scores are shares of what a perfect match would get, not ranks, so those of two repositories can be merged.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from souveraine.v1.search_pb2 import SOURCE_PASSAGE
from souveraine_memfs.search import cues
from souveraine_memfs.search.periods import Period
from souveraine_memfs.search.table import ChunkTable, Mask, Rows
from souveraine_memfs.search.vectors import Floats

K1, B = 1.2, 0.3
MEANING = 1.0
"""The weight of vectors, against 1 for keywords."""
ANSWERING, FOLLOWING, PRECEDING, TWO_AWAY = 0.6, 0.3, 0.25, 0.3
"""The share of a neighbour's match that a piece gets. The reply to a question gets the most."""
SITTING = 0.4
SPEAKER = 0.6
PERIOD, PERIOD_ALONE = 1.0, 0.1
TOLD_WITHIN_SECONDS = 5 * 86_400
"""People tell of a day in the days after it."""
SUBSTANCE = 0.15
ASKING, TELLING_WHEN = 0.1, 0.4
RELEVANT = 0.45
RELEVANT_WORDS = 0.3


@dataclass(frozen=True)
class QuerySignals:
    """What the index knows of a query."""

    matches: Sequence[Rows]
    """For each word, the pieces that hold it."""
    similarities: Floats | None
    unrelated: float
    speakers: Sequence[int]
    periods: Sequence[Period]
    asks_when: bool


def bm25(table: ChunkTable, evidence: QuerySignals) -> Floats:
    """A word counts once in a piece, since pieces are short."""
    return _coverage(table, evidence) * _brevity(table)


def relevant(table: ChunkTable, evidence: QuerySignals) -> Mask:
    """Which pieces bear on the query by themselves, as opposed to being the best of a bad lot."""
    coverage = _coverage(table, evidence)
    by_words = coverage >= RELEVANT_WORDS
    if evidence.similarities is None:
        return by_words
    closeness = (evidence.similarities - evidence.unrelated) / (1 - evidence.unrelated)
    return np.where(np.isnan(closeness), by_words, closeness + RELEVANT * coverage >= RELEVANT - 1e-6)


def hybrid(table: ChunkTable, evidence: QuerySignals) -> Floats:
    count, brevity = len(table), _brevity(table)
    scores = np.zeros(count + 1, np.float32)
    # Word by word, so that a question and its answer can hold the query between them.
    for rows, weight in zip(evidence.matches, _weights(table, evidence), strict=True):
        scores += weight * _spread(table, rows, brevity[rows])
    if evidence.similarities is not None:
        closeness = _closeness(evidence.similarities, evidence.unrelated)
        rows = np.flatnonzero(closeness)
        scores += MEANING * _spread(table, rows, closeness[rows])
        # Ranks what is left, as a search by meaning is expected to.
        scores[:count] += np.nan_to_num(evidence.similarities + 1.01) / 1000
    scores = scores[:count]
    best = np.zeros(count, np.float32)
    np.maximum.at(best, table.sitting, scores)
    scores += SITTING * best[table.sitting] * (scores > 0)
    if evidence.periods:
        timely = _timeliness(table, evidence.periods)
        scores = scores * (1 + PERIOD * timely) + PERIOD_ALONE * timely
    return scores * _promise(table, evidence)


def _weights(table: ChunkTable, evidence: QuerySignals) -> list[float]:
    """Rarer words weigh more, and all add up to 1."""
    counts = np.array([max(1, len(rows)) for rows in evidence.matches])
    rarity = np.log1p((len(table) - counts + 0.5) / (counts + 0.5))
    return [float(weight) for weight in rarity / rarity.sum()]


def _coverage(table: ChunkTable, evidence: QuerySignals) -> Floats:
    coverage = np.zeros(len(table), np.float32)
    for rows, weight in zip(evidence.matches, _weights(table, evidence), strict=True):
        coverage[rows] += weight
    return coverage


def _relative_length(table: ChunkTable) -> Floats:
    lengths: Floats = table["length"] + 1
    return lengths / float(lengths.mean(dtype=np.float64))


def _brevity(table: ChunkTable) -> Floats:
    return ((K1 + 1) / (1 + K1 * (1 - B + B * _relative_length(table)))).astype(np.float32)


def _closeness(similarities: Floats, unrelated: float) -> Floats:
    """How far each piece stands out from an ordinary one, from 0 to 1."""
    known = similarities[~np.isnan(similarities)]
    ordinary = min(0.9, max(unrelated, float(np.median(known)))) if len(known) >= 50 else unrelated
    return np.nan_to_num((similarities - ordinary) / (1 - ordinary)).clip(min=0)


def _spread(table: ChunkTable, rows: Rows, values: Floats) -> Floats:
    """Each piece gets its own value or a share of a neighbour's, whichever is more."""
    spread = np.zeros(len(table) + 1, np.float32)
    spread[rows] = values
    after, before = table.after[rows], table.before[rows]
    onward = np.where(table["cues"][rows] & cues.ASKS, np.float32(ANSWERING), np.float32(FOLLOWING))
    shares = (values * onward, values * PRECEDING, values * TWO_AWAY, values * TWO_AWAY)
    for near, share in zip((after, before, table.after[after], table.before[before]), shares, strict=True):
        spread[near] = np.maximum(spread[near], share)
    return spread


def _timeliness(table: ChunkTable, periods: Sequence[Period]) -> Floats:
    time, timely = table["time"], np.zeros(len(table), np.float32)
    for start, end in ((start.timestamp(), end.timestamp()) for start, end in periods):
        rows = np.flatnonzero((time >= start) & (time < end + TOLD_WITHIN_SECONDS))
        timely[rows] = np.maximum(timely[rows], np.where(time[rows] < end, 1, 0.6))
    return timely


def _promise(table: ChunkTable, evidence: QuerySignals) -> Floats:
    """How likely a message is to hold an answer, going by who said it and how."""
    promise: Floats = _relative_length(table).clip(0.1, 2) ** SUBSTANCE
    promise[(table["cues"] & cues.ASKS) > 0] *= 1 - ASKING
    if evidence.asks_when:
        promise[(table["cues"] & cues.TELLS_WHEN) > 0] *= 1 + TELLING_WHEN
    if evidence.speakers:
        promise[~np.isin(table["speaker"], evidence.speakers)] /= 1 + SPEAKER
    promise[table["source"] == SOURCE_PASSAGE] = 1
    promise[table["source"] > SOURCE_PASSAGE] = 0.8
    return promise
