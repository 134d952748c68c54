"""Agents, what they hold (tools, shared blocks, archives) and their queue of background tasks."""
