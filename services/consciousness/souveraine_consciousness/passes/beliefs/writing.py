"""Commits under beliefs/."""

from collections.abc import Sequence
from datetime import UTC, datetime

from tenacity import retry, retry_if_exception_type, stop_after_attempt, wait_random

from souveraine.core.backend import Backend
from souveraine.errors import Conflict
from souveraine.store.agent.agents import Agent
from souveraine.v1.memfs_pb2 import ACTOR_BELIEF_ENGINE, Change

afresh_on_conflict = retry(
    retry=retry_if_exception_type(Conflict),
    stop=stop_after_attempt(8),
    wait=wait_random(0, 0.1),
    reraise=True,
)
"""For a step that reads, decides and writes: a person or another worker may write in between."""


def now() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)


async def commit(
    backend: Backend, agent: Agent, operation: str, summary: str, changes: Sequence[Change]
) -> None:
    if changes:
        await backend.memory(agent).write(
            changes, actor=ACTOR_BELIEF_ENGINE, summary=summary, operation_id=f"beliefs/{operation}"
        )
