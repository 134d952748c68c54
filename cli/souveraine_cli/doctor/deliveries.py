"""Finds deliveries that have failed, or that wait for longer than they should."""

import time

from sqlalchemy import Connection

from souveraine.settings import Settings
from souveraine.store.channels import deliveries
from souveraine.store.channels.deliveries import Queue
from souveraine_cli.doctor.finding import Finding, shortened
from souveraine_cli.doctor.storage import read_if_possible

_LATE_SECONDS = 60


async def check_deliveries(settings: Settings) -> list[Finding]:
    if (found := await read_if_possible(settings, _findings)) is None:
        return []
    return shortened(found) or [Finding("deliveries", "ok", "none is late or has failed")]


def _findings(connection: Connection) -> list[Finding]:
    return [found for queue in deliveries.queues(connection) for found in _of_queue(connection, queue)]


def _of_queue(connection: Connection, queue: Queue) -> list[Finding]:
    which = f"from {queue.agent_name} to {queue.channel_kind or 'callbacks'}"
    route, found = f"GET /v1/agents/{queue.agent_id}/deliveries", []
    if queue.failed:
        detail = f"{queue.failed} {which} failed: {deliveries.last_error(connection, queue, 'failed')}"
        remedy = f"`{route}?status=failed` lists them. Retry or drop each."
        found.append(Finding("deliveries", "warning", detail, remedy))
    if queue.waiting_since:
        error, waited = deliveries.last_error(connection, queue, "pending"), time.time() - queue.waiting_since
        if error or waited > _LATE_SECONDS:
            cause = error or "no gateway has tried to send them"
            detail = f"{queue.waiting} {which} waiting for up to {waited:.0f} s: {cause}"
            remedy = f"They are tried for {deliveries.TRIED_DAYS} days. `{route}?status=pending` lists them."
            found.append(Finding("deliveries", "warning", detail, remedy))
    return found
