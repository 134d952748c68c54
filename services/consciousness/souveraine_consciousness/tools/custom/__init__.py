"""Users' Python tools. Each call has a sandbox of its own, and reaches out only through the worker."""

from souveraine_consciousness.tools.custom.calls import call, custom_tool
from souveraine_consciousness.tools.custom.registration import prepare_tool

__all__ = ["call", "custom_tool", "prepare_tool"]
