"""The limits that a `reader_process` sets on itself. It is apart, so that the process loads no asyncio."""

import contextlib
import os
import resource

_NICENESS = 10


def limit_reader(seconds: int, memory_bytes: int) -> None:
    """The limit on processor time also ends a reader whose service was killed."""
    os.nice(_NICENESS)
    limits = {resource.RLIMIT_CPU: seconds, resource.RLIMIT_AS: memory_bytes, resource.RLIMIT_CORE: 0}
    for limit, most in limits.items():
        with contextlib.suppress(ValueError):  # A lower one is in force, or macOS has none.
            resource.setrlimit(limit, (most, most))
