"""An agent's memory as an MCP server. Only `route` is imported at start, since the `mcp` library is large."""
