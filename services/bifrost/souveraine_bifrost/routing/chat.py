"""Runs one chat call: waits for a slot, retries, learns from refusals and tries the fallback models."""

import asyncio
import logging
import random
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing, nullcontext
from functools import partial

from souveraine.domain.messages import has_images
from souveraine.runtime.telemetry import metrics
from souveraine.settings.bifrost import BifrostSettings
from souveraine.v1.bifrost_pb2 import (
    FAILURE_KIND_INVALID_RESPONSE,
    FAILURE_KIND_OVER_CAP,
    FAILURE_KIND_PROVIDER,
    FAILURE_KIND_SERVER_ERROR,
    ChatEvent,
    ChatRequest,
    Completion,
    Failure,
    ModelChoice,
)
from souveraine.v1.messages_pb2 import Usage
from souveraine_bifrost.errors import ModelError
from souveraine_bifrost.formats import model_format
from souveraine_bifrost.formats.base import WireFormat
from souveraine_bifrost.quirks.call import Call, ModelProfile, prepare
from souveraine_bifrost.quirks.dialect import SCHEMA_MODES, Dialect, Quirk
from souveraine_bifrost.quirks.json_values import Json
from souveraine_bifrost.quirks.lessons import after_refusal, after_reply, guesses
from souveraine_bifrost.quirks.output_cap import thinking_off, thinking_on
from souveraine_bifrost.quirks.turns import ModelIdentity, short_id
from souveraine_bifrost.replies.reply import Reply
from souveraine_bifrost.routing.models import ModelRouter, Target

log = logging.getLogger(__name__)

Events = AsyncGenerator[ChatEvent, None]

_OUTAGES = (FAILURE_KIND_PROVIDER, FAILURE_KIND_SERVER_ERROR)
MAX_LESSONS = 12
"""Retries with a corrected dialect in one call. It bounds a provider that keeps naming new limits."""


def retry_delay(error: ModelError, retries_made: int, settings: BifrostSettings) -> float | None:
    """The seconds to wait before the next attempt, or None to give up."""
    if not error.transient or retries_made >= settings.retries:
        return None
    if error.retry_after is None:
        return min(0.25 * 3.0**retries_made, 10)
    return error.retry_after if error.retry_after <= settings.max_retry_after_seconds else None


async def chat(models: ModelRouter, request: ChatRequest, *, fall_back: bool = True) -> Events:
    """Answers a request with deltas, and then one completion or failure."""
    failures: list[tuple[str, ModelError]] = []
    tried = set()
    fallbacks = (ModelChoice(handle=handle) for handle in models.settings.fallback_models if fall_back)
    for choice in (request.model, *fallbacks):
        attempts = None
        try:
            target = await models.choose(choice)
            if (target.provider, target.name) in tried:
                continue
            tried.add((target.provider, target.name))
            attempts = _Attempts(models, target, request)
            async with aclosing(attempts.events()) as events:
                async for event in events:
                    yield event
            return
        except ModelError as error:
            who = f"{target.handle} " if attempts and error.kind != FAILURE_KIND_OVER_CAP else ""
            failures.append((models.redact(f"{who}{error}"), error))
            log.warning("model call failed", extra={"reason": failures[-1][0]})
        # No fallback after an overflow: the chosen model will answer once the caller has cut the prompt.
        over_cap = failures[-1][1].kind == FAILURE_KIND_OVER_CAP
        if failures[0][1].overflow or over_cap or (attempts and attempts.streamed):
            break
    first = failures[0][1]
    reason = "; then ".join(reason for reason, _ in failures)
    yield ChatEvent(failure=Failure(kind=first.kind, reason=reason, context_window=first.window))


class _Attempts:
    """The attempts on one model."""

    def __init__(self, models: ModelRouter, target: Target, request: ChatRequest) -> None:
        self._models = models
        self._target = target
        self._provider = target.provider
        self._request = request
        self._kept = self._dialect = Dialect()
        """The dialect as it is stored, and with what this call has learnt since."""
        self._accepted = asyncio.Event()
        self._guesses: list[Dialect] | None = None
        self._sent_text = False
        self._sent_reasoning = ""

    @property
    def streamed(self) -> bool:
        """Whether a delta has gone out. It cannot be taken back, so it rules out a retry."""
        return self._sent_text or bool(self._sent_reasoning)

    async def events(self) -> Events:
        provider, request, name = self._provider, self._request, self._target.name
        staggered = request.background and request.HasField("schema")
        async with (
            provider.dialects.first_try(name) if staggered else nullcontext(self._accepted) as accepted
        ):
            self._accepted = accepted
            self._kept = self._dialect = await provider.dialect(name)
            lessons = retries = 0
            while True:
                before = self._dialect
                try:
                    if request.background:
                        yield await provider.slots.in_background(partial(_last_event, self))
                        return
                    async with provider.slots.for_user(), aclosing(self.attempt()) as events:
                        async for event in events:
                            yield event
                    return
                except ModelError as error:
                    if error.window:
                        provider.learn_window(name, error.window)
                    if lessons < MAX_LESSONS and self._learned_a_fix(error, before):
                        lessons += 1
                    elif guess := self._next_guess(error):
                        self._dialect = guess
                    elif (
                        self.streamed or (delay := retry_delay(error, retries, self._models.settings)) is None
                    ):
                        raise
                    else:
                        retries += 1
                        await asyncio.sleep(delay + random.uniform(0, 0.1))

    def _learned_a_fix(self, error: ModelError, before: Dialect) -> bool:
        """Whether the attempt taught something that makes the next one differ."""
        if self._dialect == before or self._sent_text:
            return False
        if error.kind != FAILURE_KIND_INVALID_RESPONSE:
            return bool(error.body) and not self.streamed
        # This one was paid for, so only more room to think or a schema to read is worth another.
        old, new = self._prepared(before)[0], self._prepared(self._dialect)[0]
        return old.system != new.system or (error.starved and old.max_tokens != new.max_tokens)

    def _next_guess(self, error: ModelError) -> Dialect | None:
        if not self._request.harmless or error.status not in (400, 422) or self.streamed:
            return None
        if self._guesses is None:
            self._guesses = guesses(self._dialect)
        return self._guesses.pop(0) if self._guesses else None

    def _prepared(self, dialect: Dialect) -> tuple[Call, type[WireFormat], str]:
        provider, name = self._provider, self._target.name
        wire = model_format(provider.endpoint.format, dialect)
        owner = short_id(f"{provider.account}/{wire.name}/{name}")
        speaker = ModelIdentity({self._target.handle, f"{provider.name}/{name}", name}, owner)
        most = self._models.settings.json_max_tokens
        profile = ModelProfile(
            name, provider.settings, speaker, provider.window(name), wire.schema_modes, most
        )
        return prepare(self._request, profile, dialect), wire, owner

    async def attempt(self) -> Events:
        request, provider = self._request, self._provider
        await self._models.meter.check(request)
        call, wire_format, owner = self._prepared(self._dialect)
        reply = Reply(request, enveloped=call.enveloped, opens_thinking=call.dialect.opens_thinking)
        wire = wire_format(reply)
        body, began, earlier_reasoning = wire.body(call), time.monotonic(), self._sent_reasoning
        try:
            async with aclosing(provider.endpoint.stream(body, wire)) as deltas:
                async for delta in deltas:
                    if not request.background:
                        if not self.streamed:
                            metrics.MODEL_FIRST_TOKEN.labels(provider.name).observe(time.monotonic() - began)
                        self._sent_text |= bool(delta.text)
                        self._sent_reasoning += delta.reasoning
                        yield ChatEvent(delta=delta)
                    if not self._accepted.is_set():
                        await self._keep_lessons()
            self._dialect = after_reply(call, reply)
            await self._keep_lessons()
            completion = reply.completion(self._target.handle, owner)
        except ModelError as error:
            metrics.MODEL_CALLS.labels(provider.name, "failed").inc()
            error.starved = reply.finish_reason == "length"
            if reply.size or reply.finish_reason or reply.usage.prompt_tokens or error.silent:
                await asyncio.shield(self._record(reply, error))
            if error.body and not reply.size:
                self._dialect = after_refusal(call, body, error)
            raise
        except (asyncio.CancelledError, GeneratorExit) as stop:
            self._record(reply, stop)
            raise
        metrics.MODEL_CALLS.labels(provider.name, "ok").inc()
        provider.answered(call.model)
        completion.reply.usage.CopyFrom(self._spent(reply))
        completion.reply.reasoning = earlier_reasoning + completion.reply.reasoning
        _note_omissions(completion, request, call, body)
        await asyncio.shield(self._record(reply, None))
        await self._keep_lessons(proven=True)
        yield ChatEvent(completion=completion)

    async def _keep_lessons(self, *, proven: bool = False) -> None:
        """Stores the dialect once the provider has accepted a call.

        A guessed one must also be `proven` by a usable answer.
        """
        if self._guesses is not None and not proven:
            return
        before, after = self._kept, self._dialect
        if self._request.schema.exact:
            # The fault may have been in this one schema.
            after = after.changed(refused=after.refused.difference(SCHEMA_MODES))
        self._kept = self._dialect
        await self._provider.dialects.learn(self._target.name, before, after)
        self._accepted.set()

    def _spent(self, reply: Reply) -> Usage:
        spent = reply.spent()
        if (price := self._provider.price(self._target.name, spent)) is not None:
            spent.dollars = price
        return spent

    def _record(self, reply: Reply, failure: BaseException | None) -> asyncio.Task[None]:
        spent, request = self._spent(reply), self._request
        purpose = "background" if request.background else "turn"
        for kind in ("prompt", "completion", "cached", "reasoning"):
            metrics.TOKENS.labels(self._provider.name, kind, purpose).inc(getattr(spent, f"{kind}_tokens"))
        # A pass is not paused for an outage, or for giving way to users, that cost nothing.
        if isinstance(failure, ModelError):
            free = failure.kind in _OUTAGES and spent.HasField("dollars") and not spent.dollars
        else:
            free = failure is not None and bool(self._provider.slot_limit()) and not spent.dollars
        return self._models.meter.record(
            request.payer, self._target.handle, spent, answered=failure is None, against_pass=not free
        )


def _note_omissions(completion: Completion, request: ChatRequest, call: Call, body: Json) -> None:
    completion.images_left_out = "images" in call.dialect.refused and any(map(has_images, request.messages))
    if request.HasField("temperature") and "temperature" not in body:
        completion.settings_left_out.append("temperature")
    sent = {*body, *body.get("text", ())}
    for name in ("verbosity", "frequency_penalty"):
        if getattr(request, name) and name not in sent:
            completion.settings_left_out.append(name)
    passed_on = {"reasoning", "reasoning_effort", "thinking", "output_config"}.intersection(body)
    overruled = call.tools and Quirk.TOOLS_WITHOUT_REASONING in call.dialect.quirks
    ignored = thinking_on(request.reasoning) and (overruled or not passed_on)
    if ignored or (thinking_off(request.reasoning) and not passed_on and call.dialect.thinking_room):
        completion.settings_left_out.append("reasoning")


async def _last_event(attempts: _Attempts) -> ChatEvent:
    async with aclosing(attempts.attempt()) as events:
        async for event in events:
            last = event
    return last
