"""Letta's App Server protocol: commands and events on a WebSocket, over the same use cases as the routes."""
