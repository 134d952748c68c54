"""Whether this process can do its job. Nothing is checked until somebody asks."""

import asyncio
from collections.abc import Awaitable, Callable

from souveraine.errors import SouveraineError

ReadinessCheck = Callable[[], Awaitable[object]]
"""A check of one dependency. It raises an error that says what is missing."""

_CHECK_SECONDS = 2


class Readiness:
    def __init__(self) -> None:
        self.draining = False
        self._needs: tuple[ReadinessCheck, ...] | None = None

    def started(self, *needs: ReadinessCheck) -> None:
        """Marks the process as started. Until it drains, it is ready whenever these checks pass."""
        self._needs = needs

    async def obstacle(self) -> str | None:
        """Why the process is not ready, or None if it is."""
        if self.draining:
            return "draining"
        if self._needs is None:
            return "starting"
        try:
            async with asyncio.timeout(_CHECK_SECONDS):
                for need in self._needs:
                    await need()
        except SouveraineError as error:
            return str(error)
        except TimeoutError:
            return f"the store or a service gave no answer in {_CHECK_SECONDS} s"
        return None


READINESS = Readiness()
