"""Takes the leases of channels that no gateway runs, and runs each channel while it holds the lease."""

import asyncio
import contextlib
from dataclasses import dataclass
from functools import partial

from souveraine.errors import Unavailable
from souveraine.runtime.service import TaskSet, run_periodically
from souveraine.store.channels import channels
from souveraine.store.channels.channels import ChannelRecord
from souveraine_gateway.usecases.channels import CHANNELS_CHANGED
from souveraine_gateway.usecases.context import Gateway

_CLAIMS_AT_ONCE = 50
_LONGEST_PAUSE_SECONDS = 3


@dataclass(frozen=True)
class _Running:
    record: ChannelRecord
    task: asyncio.Task[None]


class ChannelRunner:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway
        self._store = gateway.store
        self._lease_seconds = gateway.settings.consciousness.lease_seconds
        self._running: dict[str, _Running] = {}
        self._expiries: dict[str, asyncio.TimerHandle] = {}
        self._tasks = TaskSet()

    async def run(self) -> None:
        """Until it is cancelled. It then gives up its leases, so that another gateway need not wait."""
        try:
            async with self._tasks, self._gateway.bus.wake_ups(CHANNELS_CHANGED) as woken:
                await run_periodically(0.05, partial(self._tend_leases, woken))
        finally:
            with contextlib.suppress(Unavailable):
                await self._release([each.record for each in self._running.values()])

    async def _tend_leases(self, woken: asyncio.Event) -> None:
        with contextlib.suppress(Unavailable):  # The gateway's health shows a store that is down.
            await self._renew()
            await self._claim(woken)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(min(self._lease_seconds / 4, _LONGEST_PAUSE_SECONDS)):
                await woken.wait()
        woken.clear()

    async def _renew(self) -> None:
        if not self._running:
            return
        asked_at = asyncio.get_running_loop().time()
        records = [each.record for each in self._running.values()]
        tokens = await self._store.write(channels.extend_leases, records, self._lease_seconds)
        ended = []
        for record in records:
            task = self._running[record.id].task
            if task.done():
                del self._running[record.id]
                self._expiries.pop(record.id).cancel()
                ended.append(record)
            elif tokens.get(record.id) == record.sealed_token:
                self._stop_with_lease(record.id, asked_at)
            elif not task.cancelling():
                # It was removed or taken over, or has a new token, with which it is claimed anew.
                task.cancel()
        await self._release(ended)

    async def _claim(self, woken: asyncio.Event) -> None:
        for channel_id in await self._store.read_small(channels.unclaimed, _CLAIMS_AT_ONCE):
            if channel_id in self._running:
                continue
            from souveraine_gateway.channels.session import run_channel  # It loads an HTTP client.

            asked_at = asyncio.get_running_loop().time()
            if record := await self._store.write(channels.claim, channel_id, self._lease_seconds):
                task = self._tasks.start(run_channel(self._gateway, record))
                task.add_done_callback(lambda _: woken.set())
                self._running[channel_id] = _Running(record, task)
                self._stop_with_lease(channel_id, asked_at)

    def _stop_with_lease(self, channel_id: str, renewed_at: float) -> None:
        """A gateway that is cut off from the store must stop polling by itself."""
        if earlier := self._expiries.get(channel_id):
            earlier.cancel()
        loop, task = asyncio.get_running_loop(), self._running[channel_id].task
        self._expiries[channel_id] = loop.call_at(renewed_at + self._lease_seconds, task.cancel)

    async def _release(self, records: list[ChannelRecord]) -> None:
        if records:
            await self._store.write(channels.extend_leases, records, 0)
