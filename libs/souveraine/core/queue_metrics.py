"""Reports each queue's length and lag. They are read from the store, so every replica reports the same."""

import time
from collections.abc import Callable

from sqlalchemy import Connection

from souveraine.runtime.telemetry import metrics
from souveraine.store import Store

Backlog = Callable[[Connection], tuple[int, float | None]]
"""Reads how many items wait, and since when the oldest does."""


def report_queue(store: Store, name: str, backlog: Backlog) -> None:
    async def refresh() -> None:
        waiting, since = await store.read(backlog)
        metrics.QUEUED.labels(name).set(waiting)
        metrics.QUEUE_LAG.labels(name).set(max(0, time.time() - since) if since else 0)

    metrics.BEFORE_SCRAPE.append(refresh)
