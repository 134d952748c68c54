"""From a source to changed beliefs: score, gate, revise, take notes. Safe to repeat from any point."""

from collections.abc import Sequence
from dataclasses import dataclass

from souveraine.core.backend import Backend
from souveraine.core.beliefs import MOST_BELIEFS, BeliefSet
from souveraine.domain.beliefs import updates
from souveraine.domain.beliefs.belief import Belief, path_of, write_belief
from souveraine.domain.beliefs.evidence import Evidence, Score, Source, refusal
from souveraine.domain.beliefs.snapshot import SNAPSHOT, with_insight, write_personality
from souveraine.domain.beliefs.updates import Proposal
from souveraine.domain.beliefs.words import topic_among, words
from souveraine.store.agent.agents import Agent
from souveraine.v1.memfs_pb2 import Change
from souveraine_consciousness.passes.beliefs import questions
from souveraine_consciousness.passes.beliefs.consulting import Consultant
from souveraine_consciousness.passes.beliefs.noting import take_notes
from souveraine_consciousness.passes.beliefs.writing import afresh_on_conflict, commit, now
from souveraine_consciousness.passes.definition import Job

_BELIEFS_SHOWN = 6
_MOST_PROPOSALS = 5


@dataclass(frozen=True)
class Outcome:
    refusal: str | None = None
    """Why the source was no evidence."""
    changed: Sequence[Belief] = ()


@dataclass(frozen=True)
class Scales:
    backend: Backend
    agent: Agent
    job: Job | None = None
    """None in a turn."""

    async def weigh(self, source: Source, topic: str = "") -> Outcome:
        """`topic` is the agent's name for the subject. The scorer never sees it."""
        consultant = Consultant(
            self.backend, self.agent, source.id, source.part, self.job is not None, self.job
        )
        shelf = await BeliefSet.of(self.backend, self.agent)
        held = list(shelf.beliefs.values())
        near = [belief.topic for belief in updates.bearing_on(source.text, held)[:_BELIEFS_SHOWN]]
        material = questions.quoted(source, "Known topics", near)
        score = await consultant.ask(questions.SCORING, Score, material)
        if score is None or refusal(score):
            return Outcome(refusal(score))
        if updates.heard_verbatim(source, held):
            return Outcome("it has been counted already")
        evidence = Evidence(source, score)
        topics = [topic_among(name, shelf.topics) for name in [*score.topics, topic] if _is_own(name, source)]
        changed = await self._reflect(consultant, evidence, topics, held)
        await take_notes(consultant, evidence, [*(belief.topic for belief in changed), *topics])
        return Outcome(changed=changed)

    async def _reflect(
        self, consultant: Consultant, evidence: Evidence, topics: Sequence[str], held: Sequence[Belief]
    ) -> list[Belief]:
        source = evidence.source
        near = updates.bearing_on(" ".join([*topics, source.text]), held)[:_BELIEFS_SHOWN]
        choices = list(dict.fromkeys([*topics, *(belief.topic for belief in near)])) if topics else []
        material = questions.quoted(source, "Held beliefs", [questions.held(belief) for belief in near])
        revision = await consultant.ask(questions.REVISING, questions.revision_shape(choices), material)
        if revision is None:
            return []
        usable = [p for p in revision.beliefs if p.belief_text and p.confidence and _is_own(p.topic, source)]
        revised = [await self._revise(proposal, evidence) for proposal in usable[:_MOST_PROPOSALS]]
        changed = {belief.topic: belief for belief in revised if belief}
        if changed and revision.insight not in "".join(answer for _, answer in questions.REVISING.examples):
            await self._add_insight(revision.insight, evidence)
        return list(changed.values())

    @afresh_on_conflict
    async def _revise(self, proposal: Proposal, evidence: Evidence) -> Belief | None:
        """The belief, if this source has moved it, now or before."""
        shelf, source = await BeliefSet.of(self.backend, self.agent), evidence.source
        topic = topic_among(proposal.topic, shelf.topics)
        proposal, old = proposal.model_copy(update={"topic": topic}), shelf.beliefs.get(topic)
        if old and any(entry.source_id == source.id for entry in old.evidence):
            return old
        if not shelf.may_write(path_of(topic)) or updates.is_repeat(source, proposal, shelf.beliefs.values()):
            return None
        changes = [] if old else _make_room(shelf)
        new = shelf.beliefs[topic] = updates.revised(old, proposal, evidence, now())
        changes += [write_belief(new, shelf.file(new.path).version), *shelf.digest_changes()]
        entry = new.history[-1]
        summary = f"Belief {topic} {entry.effect} by {entry.reasoning_type} in {source.id}: {entry.reason}"
        await commit(self.backend, self.agent, f"{source.id}/belief/{topic}", summary, changes)
        return new

    @afresh_on_conflict
    async def _add_insight(self, insight: str, evidence: Evidence) -> None:
        shelf = await BeliefSet.of(self.backend, self.agent)
        new = with_insight(shelf.personality, insight, evidence, now())
        if new != shelf.personality and shelf.may_write(SNAPSHOT):
            source_id, change = evidence.source.id, write_personality(new, shelf.file(SNAPSHOT).version)
            summary = f"Add an insight from {source_id} to the snapshot"
            await commit(self.backend, self.agent, f"{source_id}/snapshot", summary, [change])


def _is_own(topic: str, source: Source) -> bool:
    """Not blank, and not what a small model copied from its examples."""
    return bool(topic) and (topic not in questions.EXAMPLE_TOPICS or words(topic) <= words(source.text))


def _make_room(shelf: BeliefSet) -> list[Change]:
    """The weakest belief gives way to a new one."""
    loose = [belief for belief in updates.strongest(shelf.beliefs.values()) if shelf.may_write(belief.path)]
    if len(shelf.beliefs) < MOST_BELIEFS or not loose:
        return []
    path = shelf.beliefs.pop(loose[-1].topic).path
    return [Change(path=path, delete=True, if_version=shelf.file(path).version)]
