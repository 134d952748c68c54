"""One chat call: its slot, its retries and its fallbacks."""

import asyncio
import logging
import random
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace
from functools import partial

from souveraine.settings.bifrost import BifrostSettings
from souveraine.telemetry import metrics
from souveraine.v1.bifrost_pb2 import ChatEvent, ChatRequest, Failure, ModelChoice
from souveraine.v1.messages_pb2 import Usage
from souveraine_bifrost.dialect import Dialect, adapted, blames_output_cap
from souveraine_bifrost.failures import ModelError
from souveraine_bifrost.images import blames_images, without_images
from souveraine_bifrost.models import Models, Target
from souveraine_bifrost.prompt import offers_json_tools, request_body
from souveraine_bifrost.reply import Reply

log = logging.getLogger(__name__)

Events = AsyncGenerator[ChatEvent, None]


def retry_delay(error: ModelError, retries_made: int, settings: BifrostSettings) -> float | None:
    """None means give up."""
    if not error.transient or retries_made >= settings.retries:
        return None
    if error.retry_after is None:
        return min(0.25 * 3.0**retries_made, 10)
    return error.retry_after if error.retry_after <= settings.max_retry_after_seconds else None


class Chat:
    def __init__(self, models: Models, request: ChatRequest) -> None:
        self._models = models
        self._settings = models.settings
        self._request = request
        self._spoken = False
        """A delta has gone out. It cannot be taken back, so no other attempt may follow."""

    async def events(self) -> Events:
        """Deltas, then one completion or failure."""
        failures: list[tuple[str, ModelError]] = []
        tried = set()
        fallbacks = (ModelChoice(handle=handle) for handle in self._settings.fallback_models)
        for choice in (self._request.model, *fallbacks):
            who = ""
            try:
                target = await self._models.choose(choice)
                if (target.provider, target.name) in tried:
                    continue
                tried.add((target.provider, target.name))
                who = f"{target.handle} "
                async with aclosing(self._with_retries(target)) as events:
                    async for event in events:
                        yield event
                return
            except ModelError as error:
                failures.append((self._models.readable(f"{who}{error}"), error))
                log.warning("model call failed", extra={"reason": failures[-1][0]})
            # An overflow is the caller's to mend, and the chosen model will answer once it has.
            if self._spoken or failures[0][1].overflow:
                break
        first = failures[0][1]
        reason = "; then ".join(reason for reason, _ in failures)
        yield ChatEvent(failure=Failure(kind=first.kind, reason=reason, context_window=first.window))

    async def _with_retries(self, target: Target) -> Events:
        provider = target.provider
        dialect, capped, retries_made = provider.dialect(target.name), True, 0
        while True:
            attempt = partial(self._attempt, target, dialect, capped)
            try:
                if self._request.background:
                    yield await provider.slots.in_background(partial(_last_event, attempt))
                    return
                async with provider.slots.for_user(), aclosing(attempt()) as events:
                    async for event in events:
                        self._spoken = True
                        yield event
                return
            except ModelError as error:
                if error.window:
                    provider.learn_window(target.name, error.window)
                if self._spoken:
                    raise
                if blames_images(self._request, error):
                    self._request = without_images(self._request)
                elif (better := adapted(dialect, error, provider.settings)) != dialect:
                    dialect = better
                elif capped and self._output_cap(dialect) and blames_output_cap(error):
                    capped = False
                elif (delay := retry_delay(error, retries_made, self._settings)) is not None:
                    retries_made += 1
                    await asyncio.sleep(delay + random.uniform(0, 0.1))
                else:
                    raise

    async def _attempt(self, target: Target, dialect: Dialect, capped: bool) -> Events:
        body = request_body(
            self._request, target.name, dialect, self._output_cap(dialect) if capped else None
        )
        reply = Reply(self._request, enveloped=offers_json_tools(self._request, dialect))
        provider, began = target.provider.name, time.monotonic()
        try:
            async with aclosing(target.provider.endpoint.stream(body, reply)) as deltas:
                async for delta in deltas:
                    if not (self._spoken or self._request.background):
                        metrics.MODEL_FIRST_TOKEN.labels(provider).observe(time.monotonic() - began)
                    yield ChatEvent(delta=delta)
            completion = reply.completion(target.handle)
        except ModelError:
            metrics.MODEL_CALLS.labels(provider, "failed").inc()
            raise
        _count(provider, completion.reply.usage, "background" if self._request.background else "turn")
        if reply.reasoning_field:
            dialect = replace(dialect, reasoning_field=reply.reasoning_field)
        target.provider.answered(target.name, dialect)
        yield ChatEvent(completion=completion)

    def _output_cap(self, dialect: Dialect) -> int | None:
        asked, most = max(self._request.max_output_tokens, 0), self._settings.json_max_tokens
        if offers_json_tools(self._request, dialect):
            return min(asked or most, most)
        return asked or (most if dialect.tools_as_json else None)


def _count(provider: str, usage: Usage, purpose: str) -> None:
    metrics.MODEL_CALLS.labels(provider, "ok").inc()
    for field, tokens in usage.ListFields():
        metrics.TOKENS.labels(provider, field.name.removesuffix("_tokens"), purpose).inc(tokens)


async def _last_event(attempt: partial[Events]) -> ChatEvent:
    async with aclosing(attempt()) as events:
        async for event in events:
            last = event
    return last
