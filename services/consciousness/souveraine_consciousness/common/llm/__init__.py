"""Asking a model a single question, and cutting text to fit its window."""
