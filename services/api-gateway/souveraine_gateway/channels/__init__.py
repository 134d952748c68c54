"""Runs agents' channels and sends the outbox, as background tasks of the gateway."""
