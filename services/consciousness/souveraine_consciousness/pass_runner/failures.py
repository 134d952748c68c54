"""Handles a pass's failures: backs off, pauses the pass or sets material aside, and tells the inbox."""

import contextlib
import logging
from datetime import datetime
from zoneinfo import ZoneInfo

from souveraine.core.backend import Backend
from souveraine.domain.ids import derived_id
from souveraine.domain.passes import Pass
from souveraine.errors import SouveraineError
from souveraine.store.agent.agents import Agent
from souveraine.store.background import pass_failures
from souveraine.store.background.pass_failures import MAX_PAID_CALLS
from souveraine.v1.bifrost_pb2 import TIER_FAST, TIER_REASONING, TIER_STRUCTURED, ModelChoice
from souveraine_consciousness.common.inbox import Thought, post_thoughts
from souveraine_consciousness.common.job import Job

log = logging.getLogger(__name__)

_LONGEST_REST_SECONDS = 600
_DESCRIBE_SECONDS = 3
_UNKNOWN = "unknown"


def backoff_seconds(first: float, failures: int) -> float:
    return min(first * 2.0 ** min(failures, 20), _LONGEST_REST_SECONDS)


async def handle_failure(job: Job, reason: str) -> None:
    """Records a failure and backs off. A pass that has wasted too many paid calls is paused."""
    backend, agent, declaration = job.backend, job.agent, job.declaration
    pause, under = False, None
    if declaration.title:
        pause = (
            await backend.store.read(pass_failures.paid_calls, agent.id, declaration.name) >= MAX_PAID_CALLS
        )
        under = _settings_digest(backend, agent, await _revisions(backend, agent)) or _UNKNOWN
    if pause:
        now = datetime.now(ZoneInfo(agent.config.timezone))
        text = (
            f"{declaration.title} paused at {now:%Y-%m-%d %H:%M}: {MAX_PAID_CALLS} paid calls to its model "
            "gave nothing usable. Its work is kept. It resumes when its model or settings change, or on "
            f"`souveraine passes --agent {agent.id} --resume`."
        )
        try:
            await _notify(job, text)
        except SouveraineError as error:
            log.warning("the inbox was not told of a pause", extra={"reason": str(error)})
    rest = backoff_seconds(backend.settings.consciousness.pass_retry_seconds, job.lease.failures)
    await backend.store.write(pass_failures.record_failure, job.lease, reason, rest, under, pause=pause)


async def set_aside(job: Job, what: str, error: Exception) -> None:
    """Reports material that the model cannot take. The pass then skips it, so later work is not held up."""
    title = job.declaration.title
    await _notify(job, f"{title} could not review {what} with its model, and has set it aside.")
    await job.backend.store.write(pass_failures.record_set_aside, job.lease, f"{what}: {error}")


async def _notify(job: Job, text: str) -> None:
    """Posts a thought. It goes into a prompt, so `text` must quote neither the exchange nor the provider."""
    await post_thoughts(job, job.tasks[-1], [Thought(content=text, priority="medium")])


async def resume_changed(backend: Backend, declaration: Pass) -> None:
    """Resumes the pass for the agents whose models or settings have changed since it failed."""
    by_handle: dict[str | None, list[str]] = {}
    for agent, under in await backend.store.read(pass_failures.failed_agents, declaration.name):
        if (handle := agent.config.model.handle) not in by_handle:
            by_handle[handle] = await _revisions(backend, agent)
        if _settings_digest(backend, agent, by_handle[handle]) not in (None, under):
            await backend.store.write(pass_failures.resume, agent.id, declaration.name)


async def _revisions(backend: Backend, agent: Agent) -> list[str]:
    """The revision of each tier's model. Empty when Bifrost cannot be asked."""
    with contextlib.suppress(SouveraineError):
        describe, handle = backend.peers.bifrost.Describe, agent.config.model.handle or ""
        return [
            (await describe(ModelChoice(handle=handle, tier=tier), timeout=_DESCRIBE_SECONDS)).revision
            for tier in (TIER_FAST, TIER_STRUCTURED, TIER_REASONING)
        ]
    return []


def _settings_digest(backend: Backend, agent: Agent, revisions: list[str]) -> str | None:
    """A digest of all that a person might change to mend a pass."""
    settings = backend.settings
    parts = (agent.config.model, agent.config.compaction, agent.flags(settings), settings.soul)
    return (
        derived_id("under", *revisions, *(part.model_dump_json() for part in parts))
        if any(revisions)
        else None
    )
