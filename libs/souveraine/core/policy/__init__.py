"""Holding agents to their constitutions: what the gateway and the workers share of it."""
