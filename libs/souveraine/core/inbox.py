"""Takes thoughts out of an agent's inbox."""

from collections.abc import Callable, Sequence

from souveraine.core.backend import Backend
from souveraine.core.memory.repository import Actor
from souveraine.core.memory.retries import retry_on_conflict
from souveraine.domain import inbox
from souveraine.domain.inbox import InboxItem
from souveraine.store.agent.agents import Agent
from souveraine.store.background import thoughts
from souveraine.v1.memfs_pb2 import ACTOR_SERVER, Change


async def withdraw_thoughts(backend: Backend, agent: Agent, outdated: Sequence[str]) -> None:
    """Drops the passes' thoughts that quote one of these facts."""

    def is_stale(path: str, item: InboxItem) -> bool:
        return path != inbox.SENT and bool(item.date) and any(text in item.content for text in outdated)

    await backend.store.write(thoughts.withdraw, agent.id, outdated)
    await remove_thoughts(backend, agent, is_stale, actor=ACTOR_SERVER, summary="Drop outdated thoughts")


@retry_on_conflict
async def remove_thoughts(
    backend: Backend, agent: Agent, goes: Callable[[str, InboxItem], bool], *, actor: Actor, summary: str
) -> bool:
    """`goes` is asked about each thought, with the path of its box. Returns whether any went."""
    memory = backend.memory(agent)
    boxes = inbox.parse_inbox((await memory.read(inbox.FILES)).files)
    changes = [
        Change(path=path, write=box.rewritten(going, ()), if_version=box.file.version)
        for path, box in boxes.items()
        if (going := [item for item in box.items if goes(path, item)])
    ]
    if changes:
        await memory.write(changes, actor=actor, summary=summary)
    return bool(changes)
