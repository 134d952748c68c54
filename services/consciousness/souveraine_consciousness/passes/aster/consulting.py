"""Putting exchanges before the model."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace

from souveraine.core.backend import Backend
from souveraine.core.policy.authorizer import Stopped
from souveraine.core.prompt.constitution import readable
from souveraine.domain.blocks import BLOCK_PATTERNS
from souveraine.domain.passes import ASTER
from souveraine.domain.times import zone_named
from souveraine.store.agent.agents import Agent
from souveraine.v1.bifrost_pb2 import TIER_STRUCTURED
from souveraine_consciousness.asking import Asker
from souveraine_consciousness.guard import Guard
from souveraine_consciousness.passes.aster.examples import EXAMPLES
from souveraine_consciousness.passes.aster.exchanges import Exchange
from souveraine_consciousness.passes.aster.prompt import Briefing
from souveraine_consciousness.passes.aster.review import Review, review_shape
from souveraine_consciousness.passes.aster.words import plain, share_in
from souveraine_consciousness.passes.definition import Job

_EXAMPLE_LINES = [line for pair in EXAMPLES for text in pair for line in text.splitlines()]


@dataclass(frozen=True)
class Consultant:
    asker: Asker
    briefing: Briefing

    @classmethod
    async def of(cls, backend: Backend, agent: Agent, job: Job | None = None) -> "Consultant":
        policy = (await Guard.loaded(backend, agent.id, ASTER.name)).policy
        if policy.fault:
            raise Stopped(policy.fault)
        asker = Asker(backend, agent, TIER_STRUCTURED, ASTER.name, temperature=0, job=job)
        memory = backend.memory(agent)
        own, blocks, window = await asyncio.gather(
            memory.subconscious.read(patterns=[*BLOCK_PATTERNS, "ledger/*.md"]),
            memory.read(patterns=BLOCK_PATTERNS, with_outline=True),
            asker.window(),
        )
        briefing = Briefing.of(own, readable(blocks, policy), window, zone_named(agent.config.timezone))
        return cls(replace(asker, examples=briefing.examples), briefing)

    async def review(self, exchanges: Sequence[Exchange], findings: Sequence[str] = ()) -> Review:
        briefing, shape = self.briefing, review_shape(len(exchanges))
        material = briefing.material(exchanges, findings)
        review = await self.asker.structured(shape, briefing.instructions, material, briefing.answer_tokens)
        heard = "\n".join([*(exchange.transcript() for exchange in exchanges), *findings])
        return without_echoes(review, heard, self.briefing.background)


def without_echoes(review: Review, heard: str, background: str) -> Review:
    """Drops blanks, and what a small model copied from its examples or ledgers and not from the exchange."""

    def is_own(text: str, sources: Sequence[str]) -> bool:
        if plain(text) in ("", "none", "n a", "nothing"):
            return False
        return share_in(text, heard) >= 0.5 or all(share_in(text, line) < 0.8 for line in sources)

    known = [*_EXAMPLE_LINES, *background.splitlines()]
    return Review(
        promises=[promise for promise in review.promises if is_own(promise, known)],
        facts=[fact for fact in review.facts if is_own(fact.fact, _EXAMPLE_LINES)],
        reminders=[reminder for reminder in review.reminders if is_own(reminder.about, known)],
        alerts=[alert for alert in review.alerts if is_own(alert.text, _EXAMPLE_LINES)],
        ledger=[observation for observation in review.ledger if is_own(observation.entry, known)],
        read=review.read,
    )
