"""Single questions to a model, as the passes and tools ask them."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from souveraine.backend import Backend
from souveraine.enforcement.caps import check_caps
from souveraine.errors import SouveraineError, describe_problems
from souveraine.messages import FRAMING_TOKENS, text_of
from souveraine.store import usage
from souveraine.store.agents import Agent
from souveraine.text import estimate_tokens, parse_json
from souveraine.v1.bifrost_pb2 import ChatRequest, ModelChoice, ResponseSchema, Tier
from souveraine.v1.messages_pb2 import ROLE_ASSISTANT, ROLE_SYSTEM, ROLE_USER, Message, Part

T = TypeVar("T", bound=BaseModel)


class NoAnswer(SouveraineError):
    """The model failed, said nothing, or said something that does not fit."""


class Misfit(NoAnswer):
    """It did answer, so asking the same again is unlikely to help."""


@dataclass(frozen=True)
class Asker:
    backend: Backend
    agent: Agent
    tier: Tier.ValueType
    purpose: str
    """The pass or tool that asks, and the name of its answer's schema."""
    background: bool = True
    temperature: float = 0.3
    examples: Sequence[tuple[str, str]] = ()
    """Questions with their answers, shown as earlier turns: a small model follows those best."""

    async def window(self) -> int:
        """The tier's own. An agent's cap on its context does not bind the model that works for it."""
        return (await self.backend.peers.bifrost.Describe(self._choice())).context_window

    async def text(self, instructions: str, material: str, max_tokens: int) -> str:
        return await self._ask(instructions, material, max_tokens, None)

    async def structured(self, shape: type[T], instructions: str, material: str, max_tokens: int) -> T:
        """Accepts any answer that fits the shape's JSON Schema."""
        schema = ResponseSchema(name=self.purpose, schema=json.dumps(shape.model_json_schema()))
        answer = await self._ask(instructions, material, max_tokens, schema)
        try:
            return shape.model_validate(parse_json(answer))
        except ValidationError as error:
            raise Misfit(f"the model's answer does not fit: {describe_problems(error.errors())}") from error
        except SouveraineError as error:
            raise Misfit(f"the model's answer is {error}") from error

    def _choice(self) -> ModelChoice:
        return ModelChoice(handle=self.agent.config.model.handle or "", tier=self.tier)

    async def _ask(
        self, instructions: str, material: str, max_tokens: int, schema: ResponseSchema | None
    ) -> str:
        turns = [(ROLE_SYSTEM, instructions)]
        for question, model_answer in self.examples:
            turns += [(ROLE_USER, question), (ROLE_ASSISTANT, model_answer)]
        turns.append((ROLE_USER, material))
        request = ChatRequest(
            model=self._choice(),
            messages=[Message(role=role, content=[Part(text=text)]) for role, text in turns],
            schema=schema,
            max_output_tokens=max_tokens,
            temperature=self.temperature,
            background=self.background,
            estimated_prompt_tokens=sum(FRAMING_TOKENS + estimate_tokens(text) for _, text in turns),
        )
        backend = self.backend
        if backend.settings.soul.has_caps:
            await backend.store.read(check_caps, backend.settings, self.agent.id)
        async for event in backend.peers.bifrost.Chat(request):
            if event.HasField("failure") or event.HasField("completion"):
                counts = usage.counts_of([event.completion.reply], errors=event.HasField("failure"))
                await backend.store.write(usage.add, self.agent.id, self.purpose, counts)
            if event.HasField("failure"):
                raise NoAnswer(event.failure.reason)
            if event.HasField("completion") and (answer := text_of(event.completion.reply.content).strip()):
                return answer
        raise NoAnswer("the model said nothing")
