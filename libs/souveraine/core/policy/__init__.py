"""Enforces constitutions, kill switches and usage caps. Start at `authorizer`."""
