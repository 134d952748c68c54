"""Draws statements from imported history, the oldest first, for the `facts` pass to enter."""
