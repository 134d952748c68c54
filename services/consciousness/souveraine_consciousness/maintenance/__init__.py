"""Periodic work that turn workers do outside any run. `intervals` lists it."""
