"""Extracts facts, traits and an episode from evidence, and writes them under `beliefs/`."""

import logging
from collections.abc import Sequence

from souveraine.core.belief_set import BeliefSet
from souveraine.core.memory.retries import retry_on_conflict
from souveraine.domain.beliefs import notes
from souveraine.domain.beliefs.episodes import episode_path, write_episode
from souveraine.domain.beliefs.evidence import Evidence
from souveraine.domain.beliefs.notes import TRAITS
from souveraine.domain.beliefs.words import numbers_in, share, text_similarity, words
from souveraine.v1.memfs_pb2 import Change
from souveraine_consciousness.common.beliefs import prompt
from souveraine_consciousness.common.beliefs.answer import Extraction
from souveraine_consciousness.common.beliefs.model_call import CachedAsker
from souveraine_consciousness.common.beliefs.writes import commit

log = logging.getLogger(__name__)

_FACTS_SHOWN = 8
_MOST_OF_EACH = 12
_NOTHING = Extraction(facts=[], questions=[], traits=[])


async def take_notes(asker: CachedAsker, evidence: Evidence, topics: Sequence[str]) -> None:
    """Extracts and writes the notes. The facts go under the first of the topics."""
    topic, source = next(iter(topics), "general"), evidence.source
    path = notes.facts_path(topic)
    known = (await BeliefSet.of(asker.backend, asker.agent, [path])).read(path, notes.read_notes) or []
    near = sorted((fact.text for fact in known), key=lambda text: -text_similarity(text, source.text))
    material = prompt.quoted(source, "Known facts", near[:_FACTS_SHOWN])
    found = await asker.ask(prompt.EXTRACTING, Extraction, material)
    await _write_notes(asker, evidence, topic, found or _NOTHING)


@retry_on_conflict
async def _write_notes(asker: CachedAsker, evidence: Evidence, topic: str, found: Extraction) -> None:
    backend, agent, source = asker.backend, asker.agent, evidence.source
    belief_set = await BeliefSet.of(backend, agent, [notes.facts_path(topic), episode_path(source)])
    changes = [
        *_fact_changes(belief_set, evidence, topic, found),
        *_trait_changes(belief_set, evidence, found),
    ]
    if episode_path(source) not in belief_set.files:
        changes.append(write_episode(evidence, list(filter(None, found.questions))[:_MOST_OF_EACH]))
    summary = f"Take notes on {topic} from {source.id}"
    await commit(backend, agent, f"{source.id}/{source.part}/notes", summary, changes)


def _fact_changes(belief_set: BeliefSet, evidence: Evidence, topic: str, found: Extraction) -> list[Change]:
    path, text = notes.facts_path(topic), evidence.source.text
    facts = known = belief_set.read(path, notes.read_notes) or []
    if path in belief_set.problems:
        log.warning("belief file skipped", extra={"path": path, "reason": belief_set.problems[path]})
    for fact in found.facts[:_MOST_OF_EACH]:
        # A fact that the source does not state was made up by the model.
        if share(words(fact.fact), words(text)) >= 0.5 and numbers_in(fact.fact) <= numbers_in(text):
            facts = notes.with_fact(facts, fact.fact, fact.contradicts, evidence)
    if facts == known or not belief_set.may_write(path):
        return []
    return [notes.write_notes(belief_set.file(path), f"What I know about {topic}", facts)]


def _trait_changes(belief_set: BeliefSet, evidence: Evidence, found: Extraction) -> list[Change]:
    traits = belief_set.traits
    for trait in found.traits[:_MOST_OF_EACH]:
        if words(trait.trait) and trait.trait != prompt.EXAMPLE_TRAIT:
            traits = notes.with_trait(traits, trait.trait, trait.category, evidence)
    if traits == belief_set.traits or not belief_set.may_write(TRAITS):
        return []
    belief_set.traits = traits
    return [
        notes.write_notes(belief_set.file(TRAITS), "My traits", traits),
        *belief_set.strongest_beliefs_changes(),
    ]
