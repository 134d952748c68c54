"""Lets a turn give up its worker's slot while it waits for another turn, which may need that slot."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar

slot_lender: ContextVar[Callable[[], AbstractContextManager[None]]] = ContextVar(
    "slot_lender", default=nullcontext
)
"""Set by the worker in each turn's task."""


def slot_lent() -> AbstractContextManager[None]:
    return slot_lender.get()()
