"""MCP: a harbour's agent gets a tool from a server, and loses it with the server."""

from tests.support.model import Call, Say
from tests.support.route_samples import quick_mcp_server


def test_a_servers_tool_is_attached_called_and_removed(letta, script):
    server = letta.mcp_servers.create(
        server_name="tides", config={"mcp_server_type": "stdio", **quick_mcp_server("High water at noon")}
    )
    [tool] = letta.mcp_servers.tools.list(mcp_server_id=server.id)
    agent = letta.agents.create(model=script.handle, tool_ids=[tool.id])
    script.then(Call(tool.name), Say("Sail at noon."))

    tried = letta.mcp_servers.tools.run(tool_id=tool.id, mcp_server_id=server.id, args={})
    response = letta.agents.messages.create(agent_id=agent.id, input="When can I sail?")

    assert (tried.status, tried.func_return) == ("success", "High water at noon")
    assert tool.name in script.requests[0].tool_names and "High water at noon" in script.requests[1].last
    [result] = [m for m in response.messages if m.message_type == "tool_return_message"]
    assert "High water at noon" in letta.messages.retrieve(result.id)[0].tool_return
    assert tool.id in [found.tool.id for found in letta.tools.search(tags=["mcp:tides"])]

    letta.mcp_servers.update(server.id, server_name="harbour", config={})
    assert letta.tools.retrieve(tool.id).tags == ["mcp:harbour"]

    letta.mcp_servers.delete(server.id)
    letta.agents.messages.create(agent_id=agent.id, input="And tomorrow?")

    assert tool.name not in script.requests[-1].tool_names
    assert tool.id not in [held.id for held in letta.agents.tools.list(agent_id=agent.id)]
