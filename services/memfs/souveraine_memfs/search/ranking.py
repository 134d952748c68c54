"""Scores every chunk of a table for a query, by keywords, vectors, neighbours, time and speaker.

Scores are shares of what a perfect match would get, not ranks, so those of two repositories can be merged.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from souveraine.v1.search_pb2 import SOURCE_ASSISTANT, SOURCE_PASSAGE, SOURCE_USER
from souveraine_memfs.search import cues
from souveraine_memfs.search.periods import Period
from souveraine_memfs.search.table import ChunkTable, Mask, Rows
from souveraine_memfs.search.vectors import Floats

K1, B = 1.2, 0.3
VECTOR_WEIGHT = 1.0
"""The weight of vector similarity, against 1 for keywords."""
ANSWERING, FOLLOWING, PRECEDING, TWO_AWAY = 0.6, 0.3, 0.4, 0.3
"""The share of a neighbouring message's match that a chunk gets. The reply to a question gets the most."""
TOPIC_BEFORE, TOPIC_AFTER = 0.3, 0.15
"""The shares of its neighbours' similarities that are added to a chunk's, since a topic lasts a while."""
SESSION_SHARE = 0.4
"""The share of its session's best score that a matching chunk gets."""
SPEAKER_BOOST = 0.6
PERIOD, PERIOD_ALONE = 1.0, 0.1
PERIOD_GRACE_SECONDS = 5 * 86_400
"""A chunk this soon after a period counts in part, since people mention events in the days after."""
FULL_LENGTH, LENGTH_EXPONENT = 50, 0.15
"""A message with fewer words than this counts a little less."""
QUESTION_PENALTY, TIME_MENTION_BOOST, RULE_BOOST = 0.1, 0.4, 0.5
ECHO = 0.4
"""The share of the user's best score that a wordy assistant's messages lose. They repeat the user's words."""
WORDY = (2, 4)
"""That loss grows from nothing to all between these values of `Items.wordiness`."""
RELEVANT = (0.29, 0.44)
"""The strength that is relevant in a small index, and in a large one, where chance matches are better."""
INDEX_SIZES = (12, 500)
RELEVANT_WORDS = 0.3
"""The share of a query's keywords that is relevant without a vector, and their weight beside one."""
SUPPORTING_STRENGTH, SUPPORTING_SCORE = 0.6, 0.4
"""Beside a relevant chunk, recall takes those with these shares of relevance and of the best score."""
ABOVE_NONSENSE = 0.05
_FEW = 25


@dataclass(frozen=True)
class QuerySignals:
    """What ranking knows of a query."""

    matches: Sequence[Rows]
    """For each word, the chunks that hold it."""
    earlier_matches: Sequence[Rows]
    """The same for the words of the exchange that the query follows."""
    similarities: Floats | None
    unrelated: float
    speakers: Sequence[int]
    periods: Sequence[Period]
    asks_when: bool


def bm25(table: ChunkTable, signals: QuerySignals) -> Floats:
    """Keyword scores. A word counts once in a chunk, since chunks are short."""
    return _coverage(table, signals.matches) * _length_norm(table)


def relevance(table: ChunkTable, signals: QuerySignals) -> Floats:
    """How well each chunk matches by itself, however the others do. From 1 up, it is relevant."""
    coverage = _coverage(table, signals.matches)
    by_words = coverage / RELEVANT_WORDS
    if signals.similarities is None:
        return by_words
    closeness = (signals.similarities - signals.unrelated) / (1 - signals.unrelated)
    needed = float(np.interp(np.log(len(table)), np.log(INDEX_SIZES), RELEVANT))
    # A chunk with every keyword is relevant, since a model makes little of a code or a rare name.
    strength = np.maximum((closeness + RELEVANT_WORDS * coverage) / needed, coverage > 0.999)
    return np.where(np.isnan(closeness), by_words, strength)


def matching(table: ChunkTable, signals: QuerySignals, nonsense: Floats | None) -> Mask:
    """The chunks that a person would call found: by a word, by their time or clearly by their meaning.

    A model puts all that it makes little of close together, such as a typing error and "OK". So a chunk must
    be nearer to the query than `nonsense`, which is how near either of them is to a text without meaning.
    """
    found: Mask = (_coverage(table, signals.matches) > 0) | (_timeliness(table, signals.periods) == 1)
    if signals.similarities is not None and nonsense is not None:
        stands_out = signals.similarities > nonsense + ABOVE_NONSENSE * (1 - signals.unrelated)
        found |= stands_out & (relevance(table, signals) >= 1)
    return found


def worth_recalling(relevances: Floats, scores: Floats, allowed: Mask) -> Mask:
    """Nothing unless some chunk is relevant. Then weaker ones count too, as an answer may need several."""
    if not (allowed & (relevances >= 1)).any():
        return np.zeros_like(allowed)
    leading: Mask = scores >= SUPPORTING_SCORE * scores[allowed].max()
    return allowed & leading & (relevances >= SUPPORTING_STRENGTH)


def hybrid(table: ChunkTable, signals: QuerySignals, allowed: Mask) -> Floats:
    """The scores of the default mode. `allowed` has the chunks that compete."""
    length_norm = _length_norm(table)
    scores = np.zeros(len(table), np.float32)
    # Word by word, so that a question and its answer can hold the query between them.
    for rows, weight in zip(signals.matches, _weights(table, signals.matches), strict=True):
        scores += weight * _spread(table, rows, length_norm[rows])
    if signals.similarities is not None:
        closeness = _closeness(table, signals.similarities, signals.unrelated)
        rows = np.flatnonzero(closeness)
        scores += VECTOR_WEIGHT * _spread(table, rows, closeness[rows])
        # Ranks what is left, as a search by meaning is expected to.
        scores += np.nan_to_num(signals.similarities + 1.01) / 1000
    if signals.earlier_matches:
        scores *= 1 + _continuity(table, signals, allowed)
    session, best = table.items.session[table.item], np.zeros(len(table), np.float32)
    np.maximum.at(best, session, scores)
    scores += SESSION_SHARE * best[session] * (scores > 0)
    if signals.periods:
        timely = _timeliness(table, signals.periods)
        scores = scores * (1 + PERIOD * timely) + PERIOD_ALONE * timely
    return _without_echo(table, scores * _prior(table, signals), allowed)


def _weights(table: ChunkTable, matches: Sequence[Rows]) -> list[float]:
    """Rarer words weigh more, and all add up to 1."""
    counts = np.array([max(1, len(rows)) for rows in matches])
    rarity = np.log1p((len(table) - counts + 0.5) / (counts + 0.5))
    return [float(weight) for weight in rarity / rarity.sum()]


def _coverage(table: ChunkTable, matches: Sequence[Rows]) -> Floats:
    coverage = np.zeros(len(table), np.float32)
    for rows, weight in zip(matches, _weights(table, matches), strict=True):
        coverage[rows] += weight
    return coverage


def _length_norm(table: ChunkTable) -> Floats:
    lengths: Floats = table["length"] + 1
    relative = lengths / float(lengths.mean(dtype=np.float64))
    return ((K1 + 1) / (1 + K1 * (1 - B + B * relative))).astype(np.float32)


def _closeness(table: ChunkTable, similarities: Floats, unrelated: float) -> Floats:
    """How far each chunk stands out from an ordinary one of its side, from 0 to about 1."""
    closeness = np.zeros(len(table), np.float32)
    # By side, since a speaker's name and style move all of that speaker's similarities alike.
    assistant, known = table["source"] == SOURCE_ASSISTANT, ~np.isnan(similarities)
    for side in (known & assistant, known & ~assistant):
        values = similarities[side]
        ordinary = max(unrelated, float(np.median(values))) if len(values) >= _FEW else unrelated
        closeness[side] = (values - ordinary) / (1 - unrelated)
    items = table.items
    openings = np.append(closeness[items.first_row], np.float32(0))
    topic = TOPIC_BEFORE * openings[items.before] + TOPIC_AFTER * openings[items.after]
    return (closeness + topic[table.item]).clip(min=0)


def _spread(table: ChunkTable, rows: Rows, values: Floats) -> Floats:
    """Each chunk gets its own value or a share of one in a neighbouring message, whichever is more."""
    items, own = table.items, table.item[rows]
    after, before = items.after[own], items.before[own]
    onward = np.where(items.cues[own] & cues.IS_QUESTION, np.float32(ANSWERING), np.float32(FOLLOWING))
    shares = (values * onward, values * PRECEDING, values * TWO_AWAY, values * TWO_AWAY)
    received = np.zeros(len(items) + 1, np.float32)
    for near, share in zip((after, before, items.after[after], items.before[before]), shares, strict=True):
        np.maximum.at(received, near, share)
    spread = received[table.item]
    spread[rows] = np.maximum(spread[rows], values)
    return spread


def _continuity(table: ChunkTable, signals: QuerySignals, allowed: Mask) -> Floats:
    """How well each match fits the exchange before the query. It counts less the more the query says."""
    earlier = _coverage(table, signals.earlier_matches)
    rows = np.flatnonzero(earlier)
    fit = _spread(table, rows, earlier[rows])
    best = fit[allowed & (_coverage(table, signals.matches) > 0)].max(initial=0) or fit.max() or 1
    continuity: Floats = (fit / np.float32(best)).clip(max=1) / max(1, len(signals.matches))
    return continuity


def _without_echo(table: ChunkTable, scores: Floats, allowed: Mask) -> Floats:
    """Subtracts, so that what only the assistant said still stands out."""
    users_best = scores[allowed & (table["source"] == SOURCE_USER)].max(initial=0)
    loss = ECHO * users_best * np.interp(table.items.wordiness, WORDY, (0, 1)).astype(np.float32)
    lowered: Floats = np.maximum(scores - loss[table.item], scores / 100)
    return lowered


def _timeliness(table: ChunkTable, periods: Sequence[Period]) -> Floats:
    time, timely = table["time"], np.zeros(len(table), np.float32)
    for start, end in ((start.timestamp(), end.timestamp()) for start, end in periods):
        rows = np.flatnonzero((time >= start) & (time < end + PERIOD_GRACE_SECONDS))
        timely[rows] = np.maximum(timely[rows], np.where(time[rows] < end, 1, 0.6))
    return timely


def _prior(table: ChunkTable, signals: QuerySignals) -> Floats:
    """A multiplier for how likely a chunk is to hold an answer, by its speaker, length and cues."""
    items = table.items
    by_item = ((items.length + 1) / FULL_LENGTH).clip(0.05, 1) ** LENGTH_EXPONENT
    by_item[(items.cues & cues.IS_QUESTION) > 0] *= 1 - QUESTION_PENALTY
    by_item[((items.cues & cues.SETS_RULE) > 0) & (items.source == SOURCE_USER)] *= 1 + RULE_BOOST
    if signals.asks_when:
        by_item[(items.cues & cues.MENTIONS_TIME) > 0] *= 1 + TIME_MENTION_BOOST
    prior: Floats = by_item[table.item]
    if signals.speakers:
        prior[~np.isin(table["speaker"], signals.speakers)] /= 1 + SPEAKER_BOOST
    prior[table["source"] == SOURCE_PASSAGE] = 1
    prior[table["source"] > SOURCE_PASSAGE] = 0.8
    return prior
