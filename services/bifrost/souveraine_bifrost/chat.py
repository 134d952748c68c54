"""One chat call: its slot, its retries and its fallbacks."""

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
from souveraine_bifrost.call import Call, Callee, prepare
from souveraine_bifrost.dialect import SCHEMA_MODES, Dialect, Quirk
from souveraine_bifrost.failures import ModelError
from souveraine_bifrost.formats import model_format
from souveraine_bifrost.formats.base import WireFormat
from souveraine_bifrost.lessons import after_refusal, after_reply, guesses
from souveraine_bifrost.models import Models, Target
from souveraine_bifrost.output_cap import is_off, is_on
from souveraine_bifrost.reply import Reply
from souveraine_bifrost.turns import Json, Speaker, short_id

log = logging.getLogger(__name__)

Events = AsyncGenerator[ChatEvent, None]

_OUTAGES = (FAILURE_KIND_PROVIDER, FAILURE_KIND_SERVER_ERROR)
MAX_LESSONS = 12
"""In one call. Each lesson is new, so this only bounds a provider that names ever new limits."""


def retry_delay(error: ModelError, retries_made: int, settings: BifrostSettings) -> float | None:
    """None means give up."""
    if not error.transient or retries_made >= settings.retries:
        return None
    if error.retry_after is None:
        return min(0.25 * 3.0**retries_made, 10)
    return error.retry_after if error.retry_after <= settings.max_retry_after_seconds else None


async def chat(models: Models, request: ChatRequest, *, fall_back: bool = True) -> Events:
    """Deltas, then one completion or failure."""
    failures: list[tuple[str, ModelError]] = []
    tried = set()
    fallbacks = (ModelChoice(handle=handle) for handle in models.settings.fallback_models if fall_back)
    for choice in (request.model, *fallbacks):
        asking = None
        try:
            target = await models.choose(choice)
            if (target.provider, target.name) in tried:
                continue
            tried.add((target.provider, target.name))
            asking = _Asking(models, target, request)
            async with aclosing(asking.events()) as events:
                async for event in events:
                    yield event
            return
        except ModelError as error:
            who = f"{target.handle} " if asking and error.kind != FAILURE_KIND_OVER_CAP else ""
            failures.append((models.readable(f"{who}{error}"), error))
            log.warning("model call failed", extra={"reason": failures[-1][0]})
        # An overflow is the caller's to mend, and the chosen model will answer once it has.
        if (
            (asking and asking.streamed)
            or failures[0][1].overflow
            or failures[-1][1].kind == FAILURE_KIND_OVER_CAP
        ):
            break
    first = failures[0][1]
    reason = "; then ".join(reason for reason, _ in failures)
    yield ChatEvent(failure=Failure(kind=first.kind, reason=reason, context_window=first.window))


class _Asking:
    """The attempts on one model."""

    def __init__(self, models: Models, target: Target, request: ChatRequest) -> None:
        self._models = models
        self._target = target
        self._provider = target.provider
        self._request = request
        self._kept = self._dialect = Dialect()
        """What the provider's record holds, and what this call has learnt besides."""
        self._accepted = asyncio.Event()
        self._guesses: list[Dialect] | None = None
        self._sent_text = False
        self._sent_reasoning = ""

    @property
    def streamed(self) -> bool:
        """A delta has gone out, and cannot be taken back."""
        return self._sent_text or bool(self._sent_reasoning)

    async def events(self) -> Events:
        provider, request, name = self._provider, self._request, self._target.name
        in_turn = request.background and request.HasField("schema")
        async with provider.dialects.first_try(name) if in_turn else nullcontext(self._accepted) as accepted:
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
                    if lessons < MAX_LESSONS and self._is_mended(error, before):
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

    def _is_mended(self, error: ModelError, before: Dialect) -> bool:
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
        speaker = Speaker({self._target.handle, f"{provider.name}/{name}", name}, owner)
        most = self._models.settings.json_max_tokens
        callee = Callee(name, provider.settings, speaker, provider.window(name), wire.schema_modes, most)
        return prepare(self._request, callee, dialect), wire, owner

    async def attempt(self) -> Events:
        request, provider = self._request, self._provider
        await self._models.accounts.check(request)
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
        """Only once the provider has taken a call, and a guess only once it has given a usable answer."""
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
        for kind in ("prompt", "completion", "cached", "reasoning"):
            purpose = "background" if request.background else "turn"
            metrics.TOKENS.labels(self._provider.name, kind, purpose).inc(getattr(spent, f"{kind}_tokens"))
        # A pass is not paused for an outage, or for giving way to users, that cost nothing.
        if isinstance(failure, ModelError):
            free = failure.kind in _OUTAGES and spent.HasField("dollars") and not spent.dollars
        else:
            free = failure is not None and bool(self._provider.slot_limit()) and not spent.dollars
        return self._models.accounts.record(
            request.payer, self._target.handle, spent, answered=failure is None, against_pass=not free
        )


def _note_omissions(completion: Completion, request: ChatRequest, call: Call, body: Json) -> None:
    completion.images_left_out = "images" in call.dialect.refused and any(map(has_images, request.messages))
    if request.HasField("temperature") and "temperature" not in body:
        completion.settings_left_out.append("temperature")
    passed_on = {"reasoning", "reasoning_effort", "thinking", "output_config"}.intersection(body)
    overruled = call.tools and Quirk.TOOLS_WITHOUT_REASONING in call.dialect.quirks
    unheeded = is_on(request.reasoning) and (overruled or not passed_on)
    if unheeded or (is_off(request.reasoning) and not passed_on and call.dialect.thinking_room):
        completion.settings_left_out.append("reasoning")


async def _last_event(asking: _Asking) -> ChatEvent:
    async with aclosing(asking.attempt()) as events:
        async for event in events:
            last = event
    return last
