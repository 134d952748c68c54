"""Calls between agents. `sending` stores one, and `delivery` gives it a run.

The store says what is due, so any worker can take a call further after a crash.
"""
