"""Asks the model to review exchanges, and filters its answer."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace

from souveraine.core.backend import Backend
from souveraine.core.prompt.sections.constitution import readable
from souveraine.domain.blocks import BLOCK_PATTERNS
from souveraine.domain.passes import ASTER
from souveraine.domain.times import parse_zone
from souveraine.store.agent.agents import Agent
from souveraine.v1.bifrost_pb2 import TIER_STRUCTURED
from souveraine_consciousness.common.guard import require_policy
from souveraine_consciousness.common.job import Job
from souveraine_consciousness.common.llm.asker import Asker
from souveraine_consciousness.passes.aster.answer import Review, review_schema
from souveraine_consciousness.passes.aster.examples import EXAMPLES
from souveraine_consciousness.passes.aster.exchanges import Exchange
from souveraine_consciousness.passes.aster.prompt import ReviewPrompt
from souveraine_consciousness.passes.aster.words import plain, share_in

_EXAMPLE_LINES = [line for pair in EXAMPLES for text in pair for line in text.splitlines()]


@dataclass(frozen=True)
class Reviewer:
    asker: Asker
    prompt: ReviewPrompt

    @classmethod
    async def of(cls, backend: Backend, agent: Agent, job: Job | None = None) -> "Reviewer":
        policy = await require_policy(backend, agent.id)
        asker = Asker(backend, agent, TIER_STRUCTURED, ASTER.name, temperature=0, job=job)
        memory = backend.memory(agent)
        own, blocks, window = await asyncio.gather(
            memory.subconscious.read(patterns=[*BLOCK_PATTERNS, "ledger/*.md"]),
            memory.read(patterns=BLOCK_PATTERNS, with_outline=True),
            asker.window(),
        )
        prompt = ReviewPrompt.of(own, readable(blocks, policy), window, parse_zone(agent.config.timezone))
        return cls(replace(asker, examples=prompt.examples), prompt)

    async def review(self, exchanges: Sequence[Exchange], findings: Sequence[str] = ()) -> Review:
        prompt, shape = self.prompt, review_schema(len(exchanges))
        material = prompt.material(exchanges, findings)
        review = await self.asker.structured(shape, prompt.instructions, material, prompt.answer_tokens)
        shown = "\n".join([*(exchange.transcript() for exchange in exchanges), *findings])
        return without_echoes(review, shown, self.prompt.background)


def without_echoes(review: Review, shown: str, background: str) -> Review:
    """Drops blanks, and what a small model copied from its examples or ledgers and not from the exchange."""

    def is_own(text: str, sources: Sequence[str]) -> bool:
        if plain(text) in ("", "none", "n a", "nothing"):
            return False
        return share_in(text, shown) >= 0.5 or all(share_in(text, line) < 0.8 for line in sources)

    known = [*_EXAMPLE_LINES, *background.splitlines()]
    return Review(
        promises=[promise for promise in review.promises if is_own(promise, known)],
        facts=[fact for fact in review.facts if is_own(fact.fact, _EXAMPLE_LINES)],
        reminders=[reminder for reminder in review.reminders if is_own(reminder.about, known)],
        alerts=[alert for alert in review.alerts if is_own(alert.text, _EXAMPLE_LINES)],
        ledger=[observation for observation in review.ledger if is_own(observation.entry, known)],
        read=review.read,
    )
