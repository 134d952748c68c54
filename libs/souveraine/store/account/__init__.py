"""Users, their keys, model providers and usage."""
