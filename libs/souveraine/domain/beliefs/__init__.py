"""Beliefs, and what is kept beside them: the pure rules and the files' formats."""
