"""Imports from other assistants: what waits, what earlier ones brought, and what is left to learn."""
