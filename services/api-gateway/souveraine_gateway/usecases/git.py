"""An agent's memory as a git repository: serving it to git clients, and syncing with its remote."""

from collections.abc import AsyncIterator

from souveraine.core.block_writes import block_room
from souveraine.core.memory.git import AgentGit
from souveraine.errors import Forbidden, NotFound
from souveraine.store.agent.agents import Agent
from souveraine.v1 import git_pb2 as pb
from souveraine_gateway.usecases.context import RequestContext


async def status(context: RequestContext, agent: Agent) -> pb.GitStatus:
    return await _git(context, agent).status()


async def commit(context: RequestContext, agent: Agent) -> pb.GitStatus:
    return await _git(context, agent).commit_pending()


async def push(context: RequestContext, agent: Agent) -> pb.GitStatus:
    return await _git(context, agent).push()


async def pull(context: RequestContext, agent: Agent, prefer: str) -> pb.GitStatus:
    """`prefer` settles a conflict: "ours", "theirs", or "" to report it."""
    room = await block_room(context.gateway, agent)
    return await _git(context, agent).pull(actor=context.actor, prefer=prefer, block_room=room)


async def serve(
    context: RequestContext,
    agent: Agent,
    body: AsyncIterator[bytes],
    *,
    push: bool,
    advertise: bool,
    version_two: bool,
    gzip: bool,
) -> AsyncIterator[bytes]:
    """The answer to one request of git's smart protocol. Memfs is not called until it is read."""
    if push:
        context.require_writer()
    git = _git(context, agent)
    room = await block_room(context.gateway, agent) if push and not advertise else None
    return git.serve(
        body,
        actor=context.actor,
        push=push,
        advertise=advertise,
        version_two=version_two,
        gzip=gzip,
        block_room=room,
    )


def _git(context: RequestContext, agent: Agent) -> AgentGit:
    settings = context.settings
    if "souveraine.git" not in settings.server.letta_compat.extensions:
        raise NotFound("git is off on this server: server.letta_compat.extensions lacks souveraine.git")
    if not agent.git_flags(settings).git_enabled:
        raise Forbidden("git is off for this agent: its memory.git_enabled is false")
    return context.gateway.memory(agent).git
