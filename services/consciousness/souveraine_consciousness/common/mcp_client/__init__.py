"""The client for MCP servers. Its modules import the SDK, which is large, so import them on first use."""

MAX_BYTES = 8 << 20
"""All that a server may send for one call or one listing."""
FLOODED = f"it sent more than {MAX_BYTES >> 20} MB"
