"""Assembles a model's streamed reply, whatever the wire format."""
