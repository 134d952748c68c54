"""Bubblewrap, for programs that a model or a user chose. `run` is for a command, `spawn` for a server."""

from souveraine_consciousness.sandbox.layout import Sandbox
from souveraine_consciousness.sandbox.running import Outcome, Running, run, spawn

__all__ = ["Outcome", "Running", "Sandbox", "run", "spawn"]
