"""Tells memfs, which has no store, about changed git switches. Any process can finish what another began."""

from contextlib import suppress

from sqlalchemy import Connection

from souveraine.backend import Backend
from souveraine.errors import Damaged, NotFound
from souveraine.store import agents, git_choices
from souveraine.v1.git_pb2 import ConfigureGitRequest
from souveraine.v1.git_pb2_grpc import GitStub


async def deliver_git_choices(backend: Backend, agent_id: str) -> None:
    shard, request = await backend.store.write(_latest, agent_id)
    await GitStub(backend.peers.shard(shard).channel).ConfigureGit(request)
    await backend.store.write(git_choices.mark_delivered, agent_id, request.choices.revision)


async def deliver_overdue_git_choices(backend: Backend) -> None:
    for agent_id in await backend.store.peek(git_choices.undelivered):
        with suppress(NotFound, Damaged):
            await deliver_git_choices(backend, agent_id)


def _latest(connection: Connection, agent_id: str) -> tuple[int, ConfigureGitRequest]:
    agents.lock_agent(connection, agent_id)
    agent = agents.get_agent(connection, agent_id)
    choices = git_choices.choices_of(connection, agent)
    return agent.shard, ConfigureGitRequest(agent_id=agent_id, choices=choices)
