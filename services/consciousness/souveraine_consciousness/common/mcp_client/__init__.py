"""The client for MCP servers. Start from `pool`, which imports the large SDK only on first use."""
