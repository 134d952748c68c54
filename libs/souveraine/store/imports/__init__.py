"""Imports from other assistants: their waiting items, what earlier ones brought, and what is left to learn."""
