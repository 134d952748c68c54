"""Sends an agent's changed git flags to memfs, which has no store. The sweep repeats a failed delivery."""

from contextlib import suppress

from sqlalchemy import Connection

from souveraine.core.backend import Backend
from souveraine.errors import Damaged, NotFound
from souveraine.store.agent import agents, git_choices
from souveraine.v1.memfs_pb2 import GitChoices


async def deliver_git_choices(backend: Backend, agent_id: str) -> None:
    agent, choices = await backend.store.write(_latest, agent_id)
    await backend.memory(agent).git.configure(choices)
    await backend.store.write(git_choices.mark_delivered, agent_id, choices.revision)


async def deliver_overdue_git_choices(backend: Backend) -> None:
    for agent_id in await backend.store.read_small(git_choices.undelivered):
        with suppress(NotFound, Damaged):
            await deliver_git_choices(backend, agent_id)


def _latest(connection: Connection, agent_id: str) -> tuple[agents.Agent, GitChoices]:
    agent = agents.get_locked_agent(connection, agent_id)
    return agent, git_choices.choices_of(connection, agent)
