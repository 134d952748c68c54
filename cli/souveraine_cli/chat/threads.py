"""Runs blocking calls to the server in threads, beside the screen's event loop."""

import asyncio
import contextlib
import threading
from collections.abc import Callable, Iterable
from typing import TypeVar

from souveraine.errors import SouveraineError

T = TypeVar("T")


def relay(
    source: Callable[[], Iterable[T]],
    take: Callable[[T], object],
    fail: Callable[[SouveraineError], object],
    then: Callable[[], object],
) -> None:
    """Reads `source` in a daemon thread. `take` or `fail`, and after each `then`, run on the event loop."""
    loop = asyncio.get_running_loop()

    def hand_over(receiver: Callable[..., object], value: object) -> None:
        def receive() -> None:
            receiver(value)
            then()

        with contextlib.suppress(RuntimeError):  # The chat has ended.
            loop.call_soon_threadsafe(receive)

    def read() -> None:
        try:
            for item in source():
                hand_over(take, item)
        except SouveraineError as error:
            hand_over(fail, error)

    threading.Thread(target=read, daemon=True).start()
