"""Imports from other assistants: taking an export in, and learning facts from it."""
