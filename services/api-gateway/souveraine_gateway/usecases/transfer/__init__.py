"""Importing, exporting and migrating agents.

Every import has two steps: `planner` works out an `ImportPlan`, and `installer` writes it.
"""
