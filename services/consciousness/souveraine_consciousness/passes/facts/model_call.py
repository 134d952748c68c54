"""`Keeper`: the model that the pass asks, and how much one question to it may hold."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import TypeVar

from pydantic import BaseModel

from souveraine.domain.passes import FACTS
from souveraine.domain.text import estimate_tokens
from souveraine.v1.bifrost_pb2 import TIER_STRUCTURED
from souveraine_consciousness.common.facts.statements import TIGHTEST_WINDOW
from souveraine_consciousness.common.job import Job
from souveraine_consciousness.common.llm.asker import Asker
from souveraine_consciousness.common.llm.transcript import trusted_window

T = TypeVar("T", bound=BaseModel)

_MAX_ANSWER_TOKENS = 8192
_MAX_MATERIAL_TOKENS = 32_000


@dataclass(frozen=True)
class Keeper:
    asker: Asker
    window: int
    cautious: bool
    """Whether the model is too small to judge facts. It is then never asked."""

    @classmethod
    async def of(cls, job: Job) -> "Keeper":
        asker = Asker(job.backend, job.agent, TIER_STRUCTURED, FACTS.name, temperature=0, job=job)
        window = await asker.window()
        cautious = await asker.form() == "cautious" or window < TIGHTEST_WINDOW
        return cls(asker, max(trusted_window(window, job.lease.failures), TIGHTEST_WINDOW), cautious)

    @property
    def answer_tokens(self) -> int:
        return min(self.window // 4, _MAX_ANSWER_TOKENS)

    def room(self, instructions: str) -> int:
        """The tokens for the material."""
        left = self.window * 7 // 8 - self.answer_tokens - estimate_tokens(instructions)
        return min(left, _MAX_MATERIAL_TOKENS)

    async def ask(self, shape: type[T], instructions: str, material: str) -> T:
        return await self.asker.structured(shape, instructions, material, self.answer_tokens)


def how_many_fit(texts: Sequence[str], tokens: int, overhead: int) -> int:
    """How many of the first texts fit if each costs `overhead` more, but at least one."""
    totals = accumulate(estimate_tokens(text) + overhead for text in texts)
    return max(1, sum(total <= tokens for total in totals))
