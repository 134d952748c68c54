"""Scores every chunk of a table for a query, by keywords, vectors, neighbours, time and speaker.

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
VECTOR_WEIGHT = 1.0
"""The weight of vector similarity, against 1 for keywords."""
ANSWERING, FOLLOWING, PRECEDING, TWO_AWAY = 0.6, 0.3, 0.25, 0.3
"""The share of a neighbour's match that a chunk gets. The reply to a question gets the most."""
SESSION_SHARE = 0.4
"""The share of its session's best score that a matching chunk gets."""
SPEAKER_BOOST = 0.6
PERIOD, PERIOD_ALONE = 1.0, 0.1
PERIOD_GRACE_SECONDS = 5 * 86_400
"""A chunk this soon after a period counts in part, since people mention events in the days after."""
LENGTH_EXPONENT = 0.15
QUESTION_PENALTY, TIME_MENTION_BOOST = 0.1, 0.4
RELEVANT = 0.45
RELEVANT_WORDS = 0.3


@dataclass(frozen=True)
class QuerySignals:
    """What ranking knows of a query."""

    matches: Sequence[Rows]
    """For each word, the chunks that hold it."""
    similarities: Floats | None
    unrelated: float
    speakers: Sequence[int]
    periods: Sequence[Period]
    asks_when: bool


def bm25(table: ChunkTable, signals: QuerySignals) -> Floats:
    """Keyword scores. A word counts once in a chunk, since chunks are short."""
    return _coverage(table, signals) * _length_norm(table)


def relevant(table: ChunkTable, signals: QuerySignals) -> Mask:
    """Which chunks match well enough by themselves, however they compare with the others."""
    coverage = _coverage(table, signals)
    by_words = coverage >= RELEVANT_WORDS
    if signals.similarities is None:
        return by_words
    closeness = (signals.similarities - signals.unrelated) / (1 - signals.unrelated)
    return np.where(np.isnan(closeness), by_words, closeness + RELEVANT * coverage >= RELEVANT - 1e-6)


def hybrid(table: ChunkTable, signals: QuerySignals) -> Floats:
    count, length_norm = len(table), _length_norm(table)
    scores = np.zeros(count + 1, np.float32)
    # Word by word, so that a question and its answer can hold the query between them.
    for rows, weight in zip(signals.matches, _weights(table, signals), strict=True):
        scores += weight * _spread(table, rows, length_norm[rows])
    if signals.similarities is not None:
        closeness = _closeness(signals.similarities, signals.unrelated)
        rows = np.flatnonzero(closeness)
        scores += VECTOR_WEIGHT * _spread(table, rows, closeness[rows])
        # Ranks what is left, as a search by meaning is expected to.
        scores[:count] += np.nan_to_num(signals.similarities + 1.01) / 1000
    scores = scores[:count]
    best = np.zeros(count, np.float32)
    np.maximum.at(best, table.session, scores)
    scores += SESSION_SHARE * best[table.session] * (scores > 0)
    if signals.periods:
        timely = _timeliness(table, signals.periods)
        scores = scores * (1 + PERIOD * timely) + PERIOD_ALONE * timely
    return scores * _prior(table, signals)


def _weights(table: ChunkTable, signals: QuerySignals) -> list[float]:
    """Rarer words weigh more, and all add up to 1."""
    counts = np.array([max(1, len(rows)) for rows in signals.matches])
    rarity = np.log1p((len(table) - counts + 0.5) / (counts + 0.5))
    return [float(weight) for weight in rarity / rarity.sum()]


def _coverage(table: ChunkTable, signals: QuerySignals) -> Floats:
    coverage = np.zeros(len(table), np.float32)
    for rows, weight in zip(signals.matches, _weights(table, signals), strict=True):
        coverage[rows] += weight
    return coverage


def _relative_length(table: ChunkTable) -> Floats:
    lengths: Floats = table["length"] + 1
    return lengths / float(lengths.mean(dtype=np.float64))


def _length_norm(table: ChunkTable) -> Floats:
    return ((K1 + 1) / (1 + K1 * (1 - B + B * _relative_length(table)))).astype(np.float32)


def _closeness(similarities: Floats, unrelated: float) -> Floats:
    """How far each chunk stands out from an ordinary one, from 0 to 1."""
    known = similarities[~np.isnan(similarities)]
    ordinary = min(0.9, max(unrelated, float(np.median(known)))) if len(known) >= 50 else unrelated
    return np.nan_to_num((similarities - ordinary) / (1 - ordinary)).clip(min=0)


def _spread(table: ChunkTable, rows: Rows, values: Floats) -> Floats:
    """Each chunk gets its own value or a share of a neighbour's, whichever is more."""
    spread = np.zeros(len(table) + 1, np.float32)
    spread[rows] = values
    after, before = table.after[rows], table.before[rows]
    onward = np.where(table["cues"][rows] & cues.IS_QUESTION, np.float32(ANSWERING), np.float32(FOLLOWING))
    shares = (values * onward, values * PRECEDING, values * TWO_AWAY, values * TWO_AWAY)
    for near, share in zip((after, before, table.after[after], table.before[before]), shares, strict=True):
        spread[near] = np.maximum(spread[near], share)
    return spread


def _timeliness(table: ChunkTable, periods: Sequence[Period]) -> Floats:
    time, timely = table["time"], np.zeros(len(table), np.float32)
    for start, end in ((start.timestamp(), end.timestamp()) for start, end in periods):
        rows = np.flatnonzero((time >= start) & (time < end + PERIOD_GRACE_SECONDS))
        timely[rows] = np.maximum(timely[rows], np.where(time[rows] < end, 1, 0.6))
    return timely


def _prior(table: ChunkTable, signals: QuerySignals) -> Floats:
    """A multiplier for how likely a chunk is to hold an answer, by its speaker, length and cues."""
    prior: Floats = _relative_length(table).clip(0.1, 2) ** LENGTH_EXPONENT
    prior[(table["cues"] & cues.IS_QUESTION) > 0] *= 1 - QUESTION_PENALTY
    if signals.asks_when:
        prior[(table["cues"] & cues.MENTIONS_TIME) > 0] *= 1 + TIME_MENTION_BOOST
    if signals.speakers:
        prior[~np.isin(table["speaker"], signals.speakers)] /= 1 + SPEAKER_BOOST
    prior[table["source"] == SOURCE_PASSAGE] = 1
    prior[table["source"] > SOURCE_PASSAGE] = 0.8
    return prior
