"""Running stacks that tests borrow one after another, so that each need not start its own."""

import contextlib
import time
from dataclasses import dataclass

from tests.support.stack import Stack
from tests.support.waiting import wait_until

MAX_IDLE = 3
MAX_IDLE_SECONDS = 150
"""By then a stack that waits has used about as much CPU as a new one needs to start."""


@dataclass
class _Entry:
    settings: dict
    stack: Stack
    env: dict
    """The stack's variables when it started."""
    names: set
    """Its processes' names when it started."""
    cleanup: contextlib.ExitStack
    returned_at: float = 0

    def is_reusable(self):
        """Waits for killed processes to come back. A key, a stop or a changed setting cannot be undone."""
        stack = self.stack
        if stack.env != self.env or stack.process.poll() is not None or stack.has_extra_processes():
            return False
        wait_until(lambda: stack.pids().keys() == self.names)
        stack.wait_healthy()
        return stack.http().get("/v1/agents", params={"limit": 1}).is_success


class StackPool:
    """`open_stack(settings)` gives a context manager of a stack that is not started yet."""

    def __init__(self, open_stack):
        self._open_stack = open_stack
        self._idle = []

    @contextlib.contextmanager
    def borrow(self, settings, has_failed):
        """A running stack with these settings. It is ended, not kept, if `has_failed()` afterwards."""
        entry = self._take(settings) or self._start(settings)
        with contextlib.ExitStack() as discard:
            discard.push(entry.cleanup)
            yield entry.stack
            if not has_failed() and entry.is_reusable():
                discard.pop_all()
                entry.returned_at = time.monotonic()
                self._idle.append(entry)
        if len(self._idle) > MAX_IDLE:
            self._idle.pop(0).cleanup.close()

    def end_unused(self, seconds=MAX_IDLE_SECONDS):
        while self._idle and time.monotonic() - self._idle[0].returned_at >= seconds:
            self._idle.pop(0).cleanup.close()

    def close(self):
        with contextlib.ExitStack() as cleanups:
            while self._idle:
                cleanups.push(self._idle.pop().cleanup)

    def _take(self, settings):
        for index, entry in enumerate(self._idle):
            if entry.settings == settings:
                return self._idle.pop(index)
        return None

    def _start(self, settings):
        with contextlib.ExitStack() as cleanup:
            stack = cleanup.enter_context(self._open_stack(settings)).start()
            return _Entry(settings, stack, dict(stack.env), set(stack.pids()), cleanup.pop_all())
