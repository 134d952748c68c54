"""What is kept of evidence besides beliefs: facts, traits and the episode."""

import logging
from collections.abc import Sequence

from souveraine.core.beliefs import BeliefSet
from souveraine.domain.beliefs import notes
from souveraine.domain.beliefs.episodes import episode_path, write_episode
from souveraine.domain.beliefs.evidence import Evidence
from souveraine.domain.beliefs.notes import TRAITS
from souveraine.domain.beliefs.words import figures, likeness, share, words
from souveraine.v1.memfs_pb2 import Change
from souveraine_consciousness.passes.beliefs import questions
from souveraine_consciousness.passes.beliefs.consulting import Consultant
from souveraine_consciousness.passes.beliefs.questions import Extraction
from souveraine_consciousness.passes.beliefs.writing import afresh_on_conflict, commit

log = logging.getLogger(__name__)

_FACTS_SHOWN = 8
_MOST_OF_EACH = 12
_NOTHING = Extraction(facts=[], questions=[], traits=[])


async def take_notes(consultant: Consultant, evidence: Evidence, topics: Sequence[str]) -> None:
    """The facts are filed under the first of the topics."""
    topic, source = next(iter(topics), "general"), evidence.source
    path = notes.facts_path(topic)
    known = (await BeliefSet.of(consultant.backend, consultant.agent, [path])).read(
        path, notes.read_notes
    ) or []
    near = sorted((fact.text for fact in known), key=lambda text: -likeness(text, source.text))
    material = questions.quoted(source, "Known facts", near[:_FACTS_SHOWN])
    found = await consultant.ask(questions.EXTRACTING, Extraction, material)
    await _file(consultant, evidence, topic, found or _NOTHING)


@afresh_on_conflict
async def _file(consultant: Consultant, evidence: Evidence, topic: str, found: Extraction) -> None:
    backend, agent, source = consultant.backend, consultant.agent, evidence.source
    shelf = await BeliefSet.of(backend, agent, [notes.facts_path(topic), episode_path(source)])
    changes = [*_fact_changes(shelf, evidence, topic, found), *_trait_changes(shelf, evidence, found)]
    if episode_path(source) not in shelf.files:
        changes.append(write_episode(evidence, list(filter(None, found.questions))[:_MOST_OF_EACH]))
    summary = f"Take notes on {topic} from {source.id}"
    await commit(backend, agent, f"{source.id}/{source.part}/notes", summary, changes)


def _fact_changes(shelf: BeliefSet, evidence: Evidence, topic: str, found: Extraction) -> list[Change]:
    path, text = notes.facts_path(topic), evidence.source.text
    facts = known = shelf.read(path, notes.read_notes) or []
    if path in shelf.problems:
        log.warning("belief file skipped", extra={"path": path, "reason": shelf.problems[path]})
    for fact in found.facts[:_MOST_OF_EACH]:
        # What the source did not say is the model's own.
        if share(words(fact.fact), words(text)) >= 0.5 and figures(fact.fact) <= figures(text):
            facts = notes.with_fact(facts, fact.fact, fact.contradicts, evidence)
    if facts == known or not shelf.may_write(path):
        return []
    return [notes.write_notes(shelf.file(path), f"What I know about {topic}", facts)]


def _trait_changes(shelf: BeliefSet, evidence: Evidence, found: Extraction) -> list[Change]:
    traits = shelf.traits
    for trait in found.traits[:_MOST_OF_EACH]:
        if words(trait.trait) and trait.trait != questions.EXAMPLE_TRAIT:
            traits = notes.with_trait(traits, trait.trait, trait.category, evidence)
    if traits == shelf.traits or not shelf.may_write(TRAITS):
        return []
    shelf.traits = traits
    return [notes.write_notes(shelf.file(TRAITS), "My traits", traits), *shelf.digest_changes()]
