"""Bringing agents in and out: `agent.yaml`, whole-agent folders, and migration from a Letta server."""
