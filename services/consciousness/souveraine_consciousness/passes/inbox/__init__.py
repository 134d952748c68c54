"""Keeps the inbox's files in step with the thoughts that have surfaced."""
