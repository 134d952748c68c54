"""N+25: a look back over recent conversations."""
