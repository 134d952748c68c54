"""The belief engine's calls to the model. Each answer is stored before it is acted on."""

import logging
from dataclasses import dataclass
from typing import TypeVar

from pydantic import BaseModel

from souveraine.core.backend import Backend
from souveraine.store.agent.agents import Agent
from souveraine.store.background import belief_jobs
from souveraine_consciousness.common.beliefs.prompt import Question
from souveraine_consciousness.common.job import Job
from souveraine_consciousness.common.llm.asker import Asker, NoAnswer

log = logging.getLogger(__name__)

T = TypeVar("T", bound=BaseModel)

_MAX_ANSWER_TOKENS = 4096


@dataclass(frozen=True)
class CachedAsker:
    """Asks each question once per part of a source, and gives later callers the stored answer."""

    backend: Backend
    agent: Agent
    source_id: str
    part: int
    background: bool = True
    job: Job | None = None

    async def ask(self, question: Question, shape: type[T], material: str, *, once: bool = False) -> T | None:
        """With `once`, a failure counts as the answer None. Otherwise it raises, and nothing is stored."""
        store, key = self.backend.store, (self.agent.id, self.source_id, self.part, question.name)
        if (answer := await store.read(belief_jobs.answer_to, *key)) is None:
            try:
                answer = (await self._fresh(question, shape, material)).model_dump_json()
            except NoAnswer as error:
                if not once:
                    raise
                log.warning("no usable answer", extra={"question": question.name, "reason": str(error)})
            answer = await store.write(belief_jobs.save_answer, *key, answer or "")
        return shape.model_validate_json(answer) if answer else None

    async def _fresh(self, question: Question, shape: type[T], material: str) -> T:
        asker = Asker(
            self.backend,
            self.agent,
            question.tier,
            question.name,
            self.background,
            0,
            question.examples,
            self.job,
        )
        tokens = min(await asker.window() // 4, _MAX_ANSWER_TOKENS)
        return await asker.structured(shape, question.instructions, material, tokens)
