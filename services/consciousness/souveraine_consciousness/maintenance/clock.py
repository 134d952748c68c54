"""Corrects stored deadlines after the clock has been set back, so that work does not stall."""

import logging
import math

from souveraine.core.backend import Backend
from souveraine.store.admin import clock_repair
from souveraine_consciousness.maintenance.webhook import LONGEST_RETRY_SECONDS
from souveraine_consciousness.pass_runner.failures import backoff_seconds

log = logging.getLogger(__name__)


async def follow_clock(backend: Backend) -> None:
    settings = backend.settings.consciousness
    waits = clock_repair.MaxDelays(
        lease=settings.lease_seconds,
        rest=backoff_seconds(math.inf, 0),
        approval=settings.approval_expiry_seconds,
        webhook=LONGEST_RETRY_SECONDS,
    )
    if await backend.store.read(clock_repair.is_set_back, waits):
        log.info("pulling in stored times that lie too far ahead")
        await backend.store.write(clock_repair.repair_times, waits)
