"""The inbox pass: keeps the inbox's files in step with the thoughts that have surfaced."""
