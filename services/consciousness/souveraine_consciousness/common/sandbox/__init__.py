"""The bubblewrap sandbox for untrusted programs. Use `run` for a command, and `spawn` for a server."""

from souveraine_consciousness.common.sandbox.layout import Sandbox
from souveraine_consciousness.common.sandbox.process import Outcome, SandboxProcess, run, spawn

__all__ = ["Outcome", "Sandbox", "SandboxProcess", "run", "spawn"]
