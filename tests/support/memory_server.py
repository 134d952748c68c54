"""The official MCP client, connected to an agent's memory."""

from contextlib import asynccontextmanager

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client
from mcp_types import Implementation

from tests.support.stack import SOUVERAINE, clean_environment


class Memory:
    def __init__(self, client):
        self.client = client

    async def call(self, tool, **arguments):
        return await self._text(tool, arguments, failed=False)

    async def refusal(self, tool, **arguments):
        return await self._text(tool, arguments, failed=True)

    async def _text(self, tool, arguments, failed):
        result = await self.client.call_tool(tool, arguments)
        assert result.is_error == failed, result
        return result.content[0].text


@asynccontextmanager
async def over_http(stack, agent, key=None, name="test client", mode="auto"):
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    async with httpx2.AsyncClient(headers=headers, timeout=120, trust_env=False) as http:
        transport = streamable_http_client(f"{stack.url}/v1/agents/{agent.id}/mcp", http_client=http)
        async with Client(transport, client_info=Implementation(name=name, version="1"), mode=mode) as client:
            yield Memory(client)


@asynccontextmanager
async def over_stdio(stack, agent, name="test client", mode="auto"):
    """With the data folder, and the agent's name."""
    command, *arguments = [*SOUVERAINE, "mcp", agent.name, "--data-dir", str(stack.data_dir)]
    env = clean_environment() | {variable: str(value) for variable, value in stack.env.items()}
    server = StdioServerParameters(command=command, args=arguments, env=env)
    async with Client(server, client_info=Implementation(name=name, version="1"), mode=mode) as client:
        yield Memory(client)
