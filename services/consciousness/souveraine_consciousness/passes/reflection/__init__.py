"""N+25, reflection: looks back over what was said since the last reflection."""
