"""Bringing agents in and taking them out."""
