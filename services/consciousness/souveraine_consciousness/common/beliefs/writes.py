"""The belief engine's commits under `beliefs/`."""

from collections.abc import Sequence
from datetime import UTC, datetime

from souveraine.core.backend import Backend
from souveraine.store.agent.agents import Agent
from souveraine.v1.memfs_pb2 import ACTOR_BELIEF_ENGINE, Change


def now() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)


async def commit(
    backend: Backend, agent: Agent, operation: str, summary: str, changes: Sequence[Change]
) -> None:
    if changes:
        await backend.memory(agent).write(
            changes, actor=ACTOR_BELIEF_ENGINE, summary=summary, operation_id=f"beliefs/{operation}"
        )
