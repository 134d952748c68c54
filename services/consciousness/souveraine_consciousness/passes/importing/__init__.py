"""Adds the items of an accepted import to the agent. It asks no model."""
