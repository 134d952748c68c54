"""The names that a tool may use without importing them, as it may in Letta."""

import importlib
import os
import typing
from collections.abc import Iterable
from typing import Any

API_PORT = 8283
"""In the sandbox's own network, where the worker answers as the agent's API and as the proxy."""
API_URL = f"http://127.0.0.1:{API_PORT}"

_MODULES = ("asyncio", "base64", "hashlib", "json", "os", "pickle", "struct", "sys")
MODULE_OF = {
    **dict.fromkeys(typing.__all__, "typing"),
    **dict.fromkeys(("BaseModel", "Field"), "pydantic"),
    **dict.fromkeys(("Letta", "client"), "letta_client"),
    **dict.fromkeys(("AgentState", "Block", "Memory", "letta"), "letta"),
    **{name: name for name in _MODULES},
}


def provided(names: Iterable[str]) -> dict[str, Any]:
    """Those of the names that are provided, with their values."""
    return {name: _load(name) for name in names if name in MODULE_OF}


def _load(name: str) -> Any:
    module = importlib.import_module(MODULE_OF[name])
    if name == "client":
        return module.Letta(base_url=API_URL, api_key=os.environ["LETTA_API_KEY"])
    return module if name == module.__name__ else getattr(module, name)
