"""How far evidence and time may move a belief."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from typing import Annotated

from pydantic import BaseModel, Field

from souveraine.domain.beliefs.belief import Belief, Effect, HistoryEntry
from souveraine.domain.beliefs.evidence import Evidence, Line, Source, Topic, Unit
from souveraine.domain.beliefs.words import numbers_in, plain, share, words

LONGEST_HISTORY = 200
DROPPED_UNDER = 0.03
GRACE = timedelta(days=14)
HALF_LIFE = timedelta(days=30)
"""How much each piece of supporting evidence adds to a belief's half-life, up to `_MOST_HALF_LIVES`."""
_MOST_HALF_LIVES = 12
_SHORTEST_FADE, _LONGEST_FADE = timedelta(days=7), timedelta(days=30)
_FIRST_CONFIDENCE = 0.05
_RRF_CONSTANT = 60
_PADDING_WORDS = 4


class Proposal(BaseModel):
    """What a model makes of the evidence. It sets the direction; the rules set the distance."""

    topic: Topic
    belief_text: Line
    valence: Annotated[float, Field(ge=-1, le=1, strict=True)]
    confidence: Unit


def revised(belief: Belief | None, proposal: Proposal, evidence: Evidence, now: datetime) -> Belief:
    """Moves a belief towards the proposal by at most one step, or forms a new belief."""
    old = belief or Belief(topic=proposal.topic, text=proposal.belief_text, valence=0, confidence=0)
    step = evidence.step(old.confidence)
    valence = round(old.valence + max(-step, min(step, proposal.valence - old.valence)), 4)
    effect: Effect
    if old.opposes(proposal.valence):
        effect = "reversed" if old.opposes(valence) else "contradicted"
        confidence = old.confidence * (1 - 2 * step)
    else:
        effect = "supported" if belief else "formed"
        confidence = min(old.confidence + step * (1 - old.confidence), proposal.confidence)
        confidence = max(confidence, old.confidence if belief else _FIRST_CONFIDENCE)
    source, score = evidence.source, evidence.score
    entry = HistoryEntry(
        date=now,
        effect=effect,
        valence=valence,
        confidence=round(confidence, 4),
        reason=score.summary,
        reasoning_type=score.reasoning_type,
        score=score.score,
        direction=proposal.valence,
        source_type=source.kind,
        source_id=source.id,
        source_name=source.name,
        conversation_id=source.conversation_id,
        digest=source.digest,
        quote=source.quote,
    )
    if effect != "contradicted":
        old = old.model_copy(update={"text": proposal.belief_text, "reinforced_at": now})
    return _with_entry(old, entry)


def faded(belief: Belief, now: datetime) -> Belief | None:
    """Lowers the confidence of a belief that has not been reinforced. None means that it is to be dropped.

    Only time fades a belief. If talk did, nagging would wear it down.
    """
    if belief.reinforced_at is None:
        return belief
    fadings = (now - entry.date for entry in belief.history if entry.effect == "faded")
    if (idle := min([now - belief.reinforced_at - GRACE, *fadings])) < _SHORTEST_FADE:
        return belief
    # Capped, so that an agent that was idle for a year does not lose all its beliefs at once.
    idle = min(idle, _LONGEST_FADE)
    half_life = HALF_LIFE * min(max(1, len(belief.support)), _MOST_HALF_LIVES)
    confidence = round(belief.confidence * 0.5 ** (idle / half_life), 4)
    if confidence < DROPPED_UNDER:
        return None
    reason = f"Not reinforced since {belief.reinforced_at:%Y-%m-%d}."
    return _with_entry(
        belief,
        HistoryEntry(date=now, effect="faded", valence=belief.valence, confidence=confidence, reason=reason),
    )


def _with_entry(belief: Belief, entry: HistoryEntry) -> Belief:
    history = [*belief.history, entry]
    if len(history) > LONGEST_HISTORY:
        # Entries with evidence are dropped last, since repeats are recognised by them.
        history.remove(next((old for old in history[:-1] if not old.source_id), history[0]))
    return belief.model_copy(
        update={"valence": entry.valence, "confidence": entry.confidence, "history": tuple(history)}
    )


def seen_verbatim(source: Source, beliefs: Iterable[Belief]) -> bool:
    """Whether another source with the same text is already evidence for one of the beliefs."""
    quote = plain(source.quote)
    earlier = (entry for belief in beliefs for entry in belief.evidence if entry.source_id != source.id)
    return any(entry.digest == source.digest and plain(entry.quote) == quote for entry in earlier)


def is_repeat(source: Source, proposal: Proposal, beliefs: Iterable[Belief]) -> bool:
    """Whether a source repeats known evidence. Its own text decides, not the model's wording or topic."""
    return any(_repeats(source, proposal, b.topic, entry) for b in beliefs for entry in b.evidence)


def _repeats(source: Source, proposal: Proposal, topic: str, entry: HistoryEntry) -> bool:
    """Compares a source with one entry. Similar words may be about another topic, or say the opposite."""
    if topic != proposal.topic:
        if entry.source_id == source.id or not _restates(source.quote, entry.quote):
            return False
        return not words(proposal.topic) & (words(source.quote) - words(entry.quote))
    if entry.source_id == source.id or entry.digest == source.digest:
        return True
    agrees = entry.direction * proposal.valence >= 0
    return agrees and (_same_page(source, entry) or _restates(source.quote, entry.quote))


def _same_page(source: Source, entry: HistoryEntry) -> bool:
    return source.kind == "web" and "://" in source.name and source.name == entry.source_name


def _restates(text: str, earlier: str) -> bool:
    text_words, known, numbers = words(text), words(earlier), numbers_in(text)
    if not numbers <= numbers_in(earlier):
        return len(text_words - known) <= _PADDING_WORDS and f" {plain(earlier)} " in f" {plain(text)} "
    # The same figures mark the same finding, even in mostly other words.
    return share(text_words, known) >= (0.25 if len(numbers) > 1 else 0.6) or share(known, text_words) >= 0.8


def strongest(beliefs: Iterable[Belief]) -> list[Belief]:
    return sorted(beliefs, key=lambda belief: (-belief.strength, belief.topic))


def relevant_to(text: str, beliefs: Sequence[Belief]) -> list[Belief]:
    """The beliefs that share words with a text, by reciprocal rank fusion of closeness and strength."""
    text_words = words(text)
    closeness = {
        b.topic: 2 * share(words(b.topic), text_words) + share(words(b.text), text_words) for b in beliefs
    }
    by_strength = strongest(belief for belief in beliefs if closeness[belief.topic] >= 0.25)
    by_closeness = sorted(by_strength, key=lambda belief: -closeness[belief.topic])
    fused = {belief.topic: 1 / (_RRF_CONSTANT + rank) for rank, belief in enumerate(by_strength)}
    for rank, belief in enumerate(by_closeness):
        fused[belief.topic] += 1 / (_RRF_CONSTANT + rank)
    return sorted(by_closeness, key=lambda belief: -fused[belief.topic])
