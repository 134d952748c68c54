"""Reads uploaded documents in the background, each in a process of its own."""
