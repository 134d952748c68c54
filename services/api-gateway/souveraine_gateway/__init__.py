"""The HTTP door: authentication, Letta's wire shapes and event streams."""
