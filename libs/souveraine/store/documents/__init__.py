"""Folders, their documents with the originals, and which of them each agent holds and has open."""
