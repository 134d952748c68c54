"""Reports the outbox's backlog and failures from the store, so that every replica reports the same."""

import time

from souveraine.runtime.telemetry import metrics
from souveraine.store import Store
from souveraine.store.channels import deliveries


def report_outbox(store: Store) -> None:
    async def refresh() -> None:
        found, now = await store.read(deliveries.queues), time.time()
        for name, to_channel in (("outbox", True), ("callbacks", False)):
            queues = [queue for queue in found if bool(queue.channel_id) == to_channel]
            metrics.QUEUED.labels(name).set(sum(queue.waiting for queue in queues))
            metrics.QUEUE_LAG.labels(name).set(max([0, *(now - (q.waiting_since or now) for q in queues)]))
            metrics.FAILED_DELIVERIES.labels(name).set(sum(queue.failed for queue in queues))

    metrics.BEFORE_SCRAPE.append(refresh)
