"""`Asker`: puts a single question to a model through Bifrost, for passes and tools."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from souveraine.core.backend import Backend
from souveraine.domain.messages import FRAMING_TOKENS, text_of
from souveraine.domain.text import estimate_tokens
from souveraine.errors import OverLimit, SouveraineError, describe_problems
from souveraine.store.account import usage
from souveraine.store.agent.agents import Agent, ModelOptions
from souveraine.v1 import bifrost_pb2
from souveraine.v1.bifrost_pb2 import ChatRequest, Model, ModelChoice, Payer, ResponseSchema, Tier
from souveraine.v1.messages_pb2 import ROLE_ASSISTANT, ROLE_SYSTEM, ROLE_USER, Message, Part
from souveraine_consciousness.common.job import Job
from souveraine_consciousness.common.llm.forms import Form, form_for

T = TypeVar("T", bound=BaseModel)

_SERVER_ERRORS_ALLOWED = 4
_HARMLESS = "User: Good morning. I have just had breakfast.\nAssistant: Good morning!"


class NoAnswer(SouveraineError):
    """The model failed, said nothing, or said something that does not fit."""


class UnusableAnswer(NoAnswer):
    """The model was reached, but refused the question or gave no valid answer."""


class InvalidAnswer(UnusableAnswer):
    """The answer was empty or did not match the schema. Another attempt may do better."""


class ServerError(UnusableAnswer):
    """The provider failed. That is usually an outage, but one prompt can cause it too."""


class BadMaterial(UnusableAnswer):
    """The model fails on this material but answers about other material, so a retry will not help."""


_ERRORS: dict[int, type[SouveraineError]] = {
    bifrost_pb2.FAILURE_KIND_INVALID_RESPONSE: InvalidAnswer,
    bifrost_pb2.FAILURE_KIND_REFUSED: UnusableAnswer,
    bifrost_pb2.FAILURE_KIND_CONTEXT_OVERFLOW: UnusableAnswer,
    bifrost_pb2.FAILURE_KIND_SERVER_ERROR: ServerError,
    bifrost_pb2.FAILURE_KIND_OVER_CAP: OverLimit,
}


@lru_cache
def _schema_of(shape: type[BaseModel]) -> str:
    return json.dumps(shape.model_json_schema())


@dataclass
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
    job: Job | None = None
    """The job whose paid calls these count against."""
    invalid_answers_allowed: int = 2
    """How often the job may fail before an invalid answer is blamed on the material or the model."""
    options: ModelOptions = field(default_factory=ModelOptions)
    """What its owner chose for this purpose. A handle replaces the tier's model."""
    _model_works: bool = field(default=False, init=False)

    async def window(self) -> int:
        """The context window of the tier's model, which the agent's own cap does not lower."""
        return (await self.model()).context_window

    async def model(self) -> Model:
        """The tier's model. If it is the agent's own, the agent's window replaces an assumed one."""
        describe, own = self.backend.peers.bifrost.Describe, self.agent.config.model
        model: Model = await describe(self._choice())
        if model.window_assumed and own.context_window:
            with suppress(SouveraineError):
                if (await describe(ModelChoice(handle=own.handle or ""))).handle == model.handle:
                    model.context_window = own.context_window
        return model

    async def form(self) -> Form:
        """The form in which the tier's model is to be asked."""
        settings = self.backend.settings
        return form_for(self.agent.flags(settings).n1_form, await self.model(), settings.starter)

    async def text(self, instructions: str, material: str, max_tokens: int) -> str:
        return await self._ask(instructions, material, max_tokens, None)

    async def structured(
        self, shape: type[T], instructions: str, material: str, max_tokens: int, *, may_blame: bool = True
    ) -> T:
        """Asks for JSON that `shape` validates.

        When a job keeps failing, this asks about a harmless text to tell bad material from a bad model, and
        raises `BadMaterial` if only the material fails. Unset `may_blame` if a retry will have less material.
        """
        try:
            return await self._structured(shape, instructions, material, max_tokens)
        except UnusableAnswer as error:
            allowed = {InvalidAnswer: self.invalid_answers_allowed, ServerError: _SERVER_ERRORS_ALLOWED}.get(
                type(error), 0
            )
            if self.job is None or self.job.lease.failures < allowed or not may_blame:
                raise
            if self._model_works:
                raise BadMaterial(str(error)) from error
            try:
                await self._structured(shape, instructions, _HARMLESS, max_tokens)
            except (UnusableAnswer, OverLimit):
                raise error from None
        return await self.structured(shape, instructions, material, max_tokens)

    async def _structured(self, shape: type[T], instructions: str, material: str, max_tokens: int) -> T:
        schema = ResponseSchema(name=self.purpose, schema=_schema_of(shape))
        try:
            answer = shape.model_validate_json(await self._ask(instructions, material, max_tokens, schema))
        except ValidationError as error:
            await self._count_error()
            raise InvalidAnswer(
                f"the model's answer does not fit: {describe_problems(error.errors())}"
            ) from error
        self._model_works = True
        return answer

    def _choice(self) -> ModelChoice:
        if self.options.handle:
            return ModelChoice(handle=self.options.handle)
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
            temperature=self.temperature if self.options.temperature is None else self.options.temperature,
            reasoning=self.options.reasoning(),
            verbosity=self.options.verbosity or "",
            background=self.background,
            single_question=True,
            harmless=material == _HARMLESS,
            payer=Payer(
                agent_id=self.agent.id,
                purpose=self.purpose,
                pass_name=self.job.lease.name if self.job else "",
            ),
            estimated_prompt_tokens=sum(FRAMING_TOKENS + estimate_tokens(text) for _, text in turns),
        )
        async for event in self.backend.peers.bifrost.Chat(request):
            if event.HasField("failure"):
                if event.failure.kind != bifrost_pb2.FAILURE_KIND_OVER_CAP:
                    await self._count_error()
                raise _ERRORS.get(event.failure.kind, NoAnswer)(event.failure.reason)
            if event.HasField("completion") and (answer := text_of(event.completion.reply.content).strip()):
                return answer
        raise InvalidAnswer("the model said nothing")

    async def _count_error(self) -> None:
        await self.backend.store.write(usage.add, self.agent.id, self.purpose, usage.Counts(errors=1))
