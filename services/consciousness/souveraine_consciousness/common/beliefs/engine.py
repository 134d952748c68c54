"""`BeliefEngine`: scores a source, revises beliefs and takes notes. Safe to repeat from any point."""

from collections.abc import Sequence
from dataclasses import dataclass

from souveraine.core.backend import Backend
from souveraine.core.belief_set import MOST_BELIEFS, BeliefSet
from souveraine.core.memory.retries import retry_on_conflict
from souveraine.domain.beliefs import updates
from souveraine.domain.beliefs.belief import Belief, path_of, write_belief
from souveraine.domain.beliefs.evidence import Evidence, Score, Source, refusal
from souveraine.domain.beliefs.snapshot import SNAPSHOT, with_insight, write_personality
from souveraine.domain.beliefs.updates import Proposal
from souveraine.domain.beliefs.words import matching_topic, words
from souveraine.store.agent.agents import Agent
from souveraine.v1.memfs_pb2 import Change
from souveraine_consciousness.common.beliefs import prompt
from souveraine_consciousness.common.beliefs.answer import revision_schema
from souveraine_consciousness.common.beliefs.model_call import CachedAsker
from souveraine_consciousness.common.beliefs.notes import take_notes
from souveraine_consciousness.common.beliefs.writes import commit, now
from souveraine_consciousness.common.job import Job

_BELIEFS_SHOWN = 6
_MOST_PROPOSALS = 5


@dataclass(frozen=True)
class Outcome:
    refusal: str | None = None
    """Why the source was no evidence."""
    changed: Sequence[Belief] = ()


@dataclass(frozen=True)
class BeliefEngine:
    backend: Backend
    agent: Agent
    job: Job | None = None
    """None in a turn."""

    async def weigh(self, source: Source, topic: str = "") -> Outcome:
        """Learns from one source. `topic` is the agent's name for the subject; the scorer never sees it."""
        asker = CachedAsker(self.backend, self.agent, source.id, source.part, self.job is not None, self.job)
        belief_set = await BeliefSet.of(self.backend, self.agent)
        held = list(belief_set.beliefs.values())
        near = [belief.topic for belief in updates.relevant_to(source.text, held)[:_BELIEFS_SHOWN]]
        material = prompt.quoted(source, "Known topics", near)
        score = await asker.ask(prompt.SCORING, Score, material)
        if score is None or refusal(score):
            return Outcome(refusal(score))
        if updates.seen_verbatim(source, held):
            return Outcome("it has been counted already")
        evidence = Evidence(source, score)
        topics = [
            matching_topic(name, belief_set.topics)
            for name in [*score.topics, topic]
            if _is_own(name, source)
        ]
        changed = await self._revise_beliefs(asker, evidence, topics, held)
        await take_notes(asker, evidence, [*(belief.topic for belief in changed), *topics])
        return Outcome(changed=changed)

    async def _revise_beliefs(
        self, asker: CachedAsker, evidence: Evidence, topics: Sequence[str], held: Sequence[Belief]
    ) -> list[Belief]:
        source = evidence.source
        near = updates.relevant_to(" ".join([*topics, source.text]), held)[:_BELIEFS_SHOWN]
        choices = list(dict.fromkeys([*topics, *(belief.topic for belief in near)])) if topics else []
        material = prompt.quoted(source, "Held beliefs", [prompt.held(belief) for belief in near])
        revision = await asker.ask(prompt.REVISING, revision_schema(choices), material)
        if revision is None:
            return []
        usable = [p for p in revision.beliefs if p.belief_text and p.confidence and _is_own(p.topic, source)]
        revised = [await self._revise(proposal, evidence) for proposal in usable[:_MOST_PROPOSALS]]
        changed = {belief.topic: belief for belief in revised if belief}
        if changed and revision.insight not in "".join(answer for _, answer in prompt.REVISING.examples):
            await self._add_insight(revision.insight, evidence)
        return list(changed.values())

    @retry_on_conflict
    async def _revise(self, proposal: Proposal, evidence: Evidence) -> Belief | None:
        """Applies one proposal. Returns the belief if this source changed it, in this attempt or before."""
        belief_set, source = await BeliefSet.of(self.backend, self.agent), evidence.source
        topic = matching_topic(proposal.topic, belief_set.topics)
        proposal, old = proposal.model_copy(update={"topic": topic}), belief_set.beliefs.get(topic)
        if old and any(entry.source_id == source.id for entry in old.evidence):
            return old
        if not belief_set.may_write(path_of(topic)) or updates.is_repeat(
            source, proposal, belief_set.beliefs.values()
        ):
            return None
        changes = [] if old else _make_room(belief_set)
        new = belief_set.beliefs[topic] = updates.revised(old, proposal, evidence, now())
        changes += [
            write_belief(new, belief_set.file(new.path).version),
            *belief_set.strongest_beliefs_changes(),
        ]
        entry = new.history[-1]
        summary = f"Belief {topic} {entry.effect} by {entry.reasoning_type} in {source.id}: {entry.reason}"
        await commit(self.backend, self.agent, f"{source.id}/belief/{topic}", summary, changes)
        return new

    @retry_on_conflict
    async def _add_insight(self, insight: str, evidence: Evidence) -> None:
        belief_set = await BeliefSet.of(self.backend, self.agent)
        new = with_insight(belief_set.personality, insight, evidence, now())
        if new != belief_set.personality and belief_set.may_write(SNAPSHOT):
            source_id, change = evidence.source.id, write_personality(new, belief_set.file(SNAPSHOT).version)
            summary = f"Add an insight from {source_id} to the snapshot"
            await commit(self.backend, self.agent, f"{source_id}/snapshot", summary, [change])


def _is_own(topic: str, source: Source) -> bool:
    """Whether the topic is neither blank nor copied by a small model from the examples."""
    return bool(topic) and (topic not in prompt.EXAMPLE_TOPICS or words(topic) <= words(source.text))


def _make_room(belief_set: BeliefSet) -> list[Change]:
    """Deletes the weakest belief if there is no room for a new one."""
    loose = [
        belief
        for belief in updates.strongest(belief_set.beliefs.values())
        if belief_set.may_write(belief.path)
    ]
    if len(belief_set.beliefs) < MOST_BELIEFS or not loose:
        return []
    path = belief_set.beliefs.pop(loose[-1].topic).path
    return [Change(path=path, delete=True, if_version=belief_set.file(path).version)]
