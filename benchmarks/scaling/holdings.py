"""The short lists of what a user or an agent holds. Most have a limit, which sets their size here."""

import asyncio
import time

from benchmarks.scaling.in_memory import note
from souveraine.core.memory.repository import Repository
from souveraine.domain import inbox
from souveraine.domain.ids import new_id
from souveraine.runtime.peers import Peers
from souveraine.store.account import users
from souveraine.store.agent import mcp_servers
from souveraine.store.agent.mcp_config import McpServer, StdioConfig, seal_config
from souveraine.store.background.notices import add_notices
from souveraine.store.channels.channels import ChannelRecord, create_channel
from souveraine.v1 import memfs_pb2 as pb
from souveraine.v1.events_pb2 import Notice, Reflection
from tests.support.exports import chatgpt_chat


def connections(site, size):
    """Providers belong to the whole server, which takes 100, so they are removed again."""
    settings = site.stack.settings()

    def fill(connection):
        config = seal_config(settings, StdioConfig(command="true"))
        for number in range(size):
            users.create_key(connection, site.user)
            server = McpServer(new_id("mcp_server"), site.user_id, f"s{number}", config, time.time())
            mcp_servers.save_server(connection, server)
            tool = mcp_servers.OfferedTool(f"look_{number}", "Looks.", {}, None, True)
            mcp_servers.replace_tools(connection, server, mcp_servers.Listing([tool], []), None)
        return server.id

    server_id = site.store.write_now(fill)
    _, agent = site.new_agent(tools=[f"look_{number}" for number in range(size)])
    yield "Keys", site.listed("/v1/keys")
    yield "A user's keys", site.listed("/v1/caller/keys")
    yield "MCP servers", site.listed("/v1/mcp-servers")
    yield "An MCP server's tools", site.listed(f"/v1/mcp-servers/{server_id}/tools")
    yield "An agent's MCP servers", site.listed(f"{agent}/mcp-servers")
    yield "An agent's tools", site.listed(f"{agent}/tools")
    for number in range(size):
        site.post("/v1/providers", {"name": f"p{number}", "base_url": site.model_url})
    yield "Providers", site.listed("/v1/providers")
    yield "Models", site.listed("/v1/models")
    yield "Models on the socket", site.command("list_models")
    for number in range(size):
        site.request("DELETE", f"/v1/providers/p{number}")


def holdings(site, size):
    agent_id, agent = site.new_agent(
        folder_ids=[site.post("/v1/folders", {"name": f"books_{n}"})["id"] for n in range(size)],
        memory_blocks=[{"label": f"label_{n}", "value": "Its own."} for n in range(size)],
        secrets={f"SECRET_{n}": f"value-{n}" for n in range(size)},
    )
    for number in range(size):
        site.bring(agent_id, [chatgpt_chat(f"Chat {number}", "Hello?", "Yes.")])
    site.settle()
    yield "An agent's folders", site.listed(f"{agent}/folders")
    yield "An agent's blocks", site.listed(f"{agent}/core-memory/blocks")
    yield "An agent's secrets", site.listed(f"{agent}/secrets")
    yield "An agent's imports", site.listed(f"{agent}/imports")
    yield "The agent's state", site.get(agent)


def thoughts(site, size):
    agent_id, agent = site.new_agent()
    lines = "".join(f"- On topic t{n}.\n" for n in range(size))
    site.push(agent_id, {inbox.PENDING: note(lines)})
    told = [Notice(reflection=Reflection(content=f"On topic t{n}.")) for n in range(size)]
    site.store.write_now(add_notices, agent_id, told)
    asyncio.run(_write_ledger(site.stack.settings(), agent_id, lines))
    site.settle()
    assert len(site.request("GET", f"{agent}/inbox").json()["pending"]) == size
    assert max(len(each["entries"]) for each in site.request("GET", f"{agent}/ledgers").json()) == size
    yield "The inbox", site.get(f"{agent}/inbox")
    yield "Ledgers", site.listed(f"{agent}/ledgers")
    yield "Notices", site.listed(f"{agent}/notices")


async def _write_ledger(settings, agent_id, lines):
    """No route writes to Aster's repository."""
    aster = pb.Repository(owner_id=agent_id, kind=pb.REPOSITORY_KIND_SUBCONSCIOUS)
    change = pb.Change(path="ledger/patterns.md", write=lines)
    async with Peers(settings.cluster) as peers:
        await Repository(peers, 0, aster).write([change], actor=pb.ACTOR_ASTER, summary="Note patterns")


def channels(site, size):
    """Their leases never end, so that no gateway connects them."""
    agent_id, agent = site.new_agent()
    url = site.model_url
    for number in range(size):
        channel = ChannelRecord(new_id("channel"), agent_id, "ntfy", f"c{number}", "", url, lease_until=4e9)
        site.store.write_now(create_channel, channel)
    yield "An agent's channels", site.listed(f"{agent}/channels")


AREAS = {
    "connections": (connections, 10, "keys, providers and MCP servers"),
    "holdings": (holdings, 3, "folders, blocks, secrets and imports"),
    "thoughts": (thoughts, 20, "thoughts, ledger entries and notices"),
    "channels": (channels, 1, "channel"),
}
