"""Fires agents' schedules. Start at `scheduler`."""
