"""Souveraine's own routes, for what Letta's API has no place for."""
