"""What MCP clients do with an agent's memory, outside any turn. The gateway speaks the protocol."""
