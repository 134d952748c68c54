"""`mcp`: an agent's memory as an MCP server on standard input and output."""

import typer

from souveraine_cli.commands.options import AgentName, with_api
from souveraine_cli.common.api import Api

app = typer.Typer()


@app.command()
@with_api
def mcp(api: Api, agent: AgentName) -> None:
    """Serve an agent's memory to an MCP client, which starts this command. It never acts as an operator."""
    path = f"{api.agent_path(agent)}/mcp"
    from souveraine_cli.common.mcp_relay import Relay

    Relay(api, path).run()
