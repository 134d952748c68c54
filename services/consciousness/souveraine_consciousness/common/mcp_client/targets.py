"""How an agent reaches an MCP server: with its own secrets and workspace, and under its constitution."""

import contextlib
from collections.abc import AsyncIterator

from sqlalchemy import Connection

from souveraine.core.backend import Backend
from souveraine.core.policy.authorizer import load_effective_policy
from souveraine.errors import Forbidden, Invalid, NotFound, Unavailable
from souveraine.runtime.addresses import check_url, host_and_port
from souveraine.runtime.secrets import unseal
from souveraine.store.agent.agents import Agent
from souveraine.store.agent.mcp_config import HttpConfig, McpServer
from souveraine.store.agent.mcp_sessions import Holder
from souveraine.store.conversation import current_exchange
from souveraine_consciousness.common.guard import Guard
from souveraine_consciousness.common.mcp_client.pool import Target
from souveraine_consciousness.common.sandbox import Sandbox
from souveraine_consciousness.common.sandbox.layout import Access
from souveraine_consciousness.common.workspace import mounts
from souveraine_consciousness.common.workspace.sandbox import workspace_sandbox


def user_target(backend: Backend, server: McpServer) -> Target:
    """With no agent, there is no constitution and no workspace."""
    config = server.config(backend.settings)
    return Target(server, config.for_agent(None, {}) if isinstance(config, HttpConfig) else config)


@contextlib.asynccontextmanager
async def agent_target(
    backend: Backend, server: McpServer, agent: Agent, conversation_id: str, guard: Guard
) -> AsyncIterator[Target]:
    """The workspace is locked until the block ends."""
    settings = backend.settings
    config, holder = server.config(settings), Holder(agent.id)
    if agent.config.autoclear:
        holder = Holder(
            agent.id, conversation_id, await backend.store.read(current_exchange.start, conversation_id)
        )
    elif agent.config.isolated_blocks:
        holder = Holder(agent.id, conversation_id)
    if isinstance(config, HttpConfig):
        # The URL may have changed since the tool was listed.
        scope = f"net:{host_and_port(config.server_url)[0]}"
        await guard.authorize_once([scope])
        async with guard.auditing_refusal(scope):
            try:
                await check_url(config.server_url, config.allowed_hosts(settings))
            except Unavailable as error:
                raise Invalid(str(error)) from None
        sealed, wanted = agent.config.sealed_secrets, config.variables()
        secrets = {name: unseal(settings, sealed[name], "tools") for name in wanted & sealed.keys()}
        yield Target(server, config.for_agent(agent.id, secrets), holder)
        return
    async with workspace_sandbox(backend, agent.id, guard, "an MCP server", outlasting=True) as box:
        at_start = _rules(guard), _mount_points(box)

        def still_permitted(connection: Connection) -> bool:
            now = Guard(backend, agent.id)
            try:
                now.policy = load_effective_policy(connection, settings, agent.id)
                return (_rules(now), _mount_points(box)) == at_start
            except (Forbidden, NotFound, OSError):
                return False

        yield Target(server, config, holder, box, still_permitted)


def _rules(guard: Guard) -> dict[str, Access]:
    paths = ["", *mounts.boundaries(guard.hard_denied_scopes())]
    return {path: mounts.access_to(guard.permits, path) for path in paths}


def _mount_points(box: Sandbox) -> list[tuple[int, int]]:
    """Their identities. The kernel drops a mount whose file is replaced or removed from outside."""
    assert box.workspace
    found = [(mount, (box.workspace / mount.path).lstat()) for mount in box.mounts]
    # A new file may get an old one's number. The program itself changes the files that it may write.
    return [
        (status.st_ino, 0 if mount.is_folder or mount.access == Access.WRITE else status.st_mtime_ns)
        for mount, status in found
    ]
