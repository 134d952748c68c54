"""Firing agents' schedules."""
