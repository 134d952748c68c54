"""The only process that talks to chat models or holds their keys."""
