"""The journal: every exchange, copied into the agent's memory."""
