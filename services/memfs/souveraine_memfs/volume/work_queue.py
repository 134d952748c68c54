"""A queue of repositories that have background work."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from souveraine.errors import NotFound
from souveraine_memfs.storage.repository import Address

log = logging.getLogger(__name__)

Step = Callable[[], Awaitable[bool]]
"""Does some of a repository's work, and returns whether all of it is done."""


class WorkQueue:
    """Gives each repository one step in turn, so that a large one holds up no other."""

    def __init__(self, failure_message: str) -> None:
        self._failure_message = failure_message
        self._due: dict[Address, Step] = {}
        self._wake = asyncio.Event()

    def add(self, address: Address, step: Step, *, first: bool = False) -> None:
        self._due = {address: step} | self._due if first else self._due
        self._due[address] = step
        self._wake.set()

    async def run(self) -> None:
        while await self._wake.wait():
            self._wake.clear()
            while self._due:
                address = next(iter(self._due))
                step = self._due.pop(address)
                try:
                    if not await step():
                        self._due[address] = step
                except NotFound:
                    continue
                except Exception:
                    # A later write or search queues it again.
                    log.exception(self._failure_message, extra={"repository": address.folder})
