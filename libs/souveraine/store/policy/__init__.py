"""Constitutions, audit trails and kill switches."""
