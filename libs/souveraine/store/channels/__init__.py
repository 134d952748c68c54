"""Agents' channels, with the messages that come in through them and those that go out."""
