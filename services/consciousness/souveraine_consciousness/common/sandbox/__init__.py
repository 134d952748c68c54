"""Bubblewrap, for programs that a model or a user chose. `run` is for a command, `spawn` for a server."""

from souveraine_consciousness.common.sandbox.layout import Sandbox
from souveraine_consciousness.common.sandbox.process import Outcome, SandboxProcess, run, spawn

__all__ = ["Outcome", "Sandbox", "SandboxProcess", "run", "spawn"]
