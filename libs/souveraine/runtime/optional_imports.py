"""Keeps a library from importing an optional one that happens to be installed, and that it will not use."""

import importlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any


class _OnFirstUse(ModuleType):
    def __getattr__(self, name: str) -> Any:
        return getattr(importlib.import_module(self.__name__), name)


@contextmanager
def without(name: str, *, until_used: bool = False) -> Iterator[None]:
    """In this block the module is missing, or else `import NAME` gives a stand-in that loads it when used."""
    if name in sys.modules:
        yield
        return
    sys.modules[name] = _OnFirstUse(name) if until_used else None  # type: ignore[assignment]
    try:
        yield
    finally:
        del sys.modules[name]
