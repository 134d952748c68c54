"""Runs one channel for as long as this gateway holds its lease: sending, receiving and the inbox."""

import asyncio
import contextlib
import logging
import time
import traceback
from collections.abc import Awaitable, Callable, Sequence
from functools import partial

from souveraine.errors import SouveraineError, Unavailable
from souveraine.runtime.logs import set_log_fields
from souveraine.runtime.service import cancellable
from souveraine.store.channels import channels
from souveraine.store.channels.channels import ChannelRecord
from souveraine.store.db.leases import LeaseLost
from souveraine_gateway.channel_kinds.interface import BadAccount, ChatChannel, Incoming, TryLater
from souveraine_gateway.channels.admission import admit
from souveraine_gateway.channels.delivery import deliver_to_channel
from souveraine_gateway.channels.inbox_worker import InboxWorker
from souveraine_gateway.channels.typing_indicator import TypingIndicator
from souveraine_gateway.usecases.channel_accounts import error_line, open_channel, seal_state, without_token
from souveraine_gateway.usecases.context import Gateway

log = logging.getLogger(__name__)

_FIRST_REST_SECONDS = 0.25
_LONGEST_REST_SECONDS = 15
_BAD_ACCOUNT_REST_SECONDS = 60
_SHORTEST_POLL_SECONDS = 0.1
_HEALTH_SECONDS = 60


async def run_channel(gateway: Gateway, record: ChannelRecord) -> None:
    """Ends only when it is cancelled, or finds that the lease is lost."""
    set_log_fields(agent_id=record.agent_id, channel_id=record.id)
    with contextlib.suppress(LeaseLost):
        await _Session(gateway, record).run()


class _Session:
    def __init__(self, gateway: Gateway, record: ChannelRecord) -> None:
        self._gateway = gateway
        self._record = record
        self._arrived = asyncio.Event()
        self._error = record.last_error
        self._recorded_at: float | None = None

    async def run(self) -> None:
        await self._repeat(self._serve, affects_health=True)

    async def _serve(self) -> None:
        gateway, record = self._gateway, self._record
        state = await gateway.store.read(channels.sealed_state, record.id)
        async with open_channel(gateway.settings, record, self._save, state) as channel:
            jobs = [self._repeat(partial(deliver_to_channel, gateway, record, channel))]
            if isinstance(channel, ChatChannel):
                typing = TypingIndicator(gateway, record, channel)
                worker = InboxWorker(gateway, record, channel, self._arrived, typing.begin)
                jobs += [
                    self._repeat(partial(self._receive, channel), affects_health=True),
                    self._repeat(worker.work),
                    self._repeat(typing.show),
                ]
            try:
                async with asyncio.TaskGroup() as group:
                    for job in jobs:
                        group.create_task(job)
            except* LeaseLost:
                raise LeaseLost from None

    async def _receive(self, channel: ChatChannel) -> None:
        began = time.monotonic()
        await channel.receive()
        await self._record_health(None)
        # A server that answers at once, instead of holding the poll, must not be asked in a tight loop.
        await asyncio.sleep(max(0, began + _SHORTEST_POLL_SECONDS - time.monotonic()))

    async def _save(self, state: bytes, messages: Sequence[Incoming]) -> None:
        gateway, record = self._gateway, self._record
        try:
            names = await gateway.store.write(admit, record, seal_state(gateway.settings, state), messages)
        finally:
            self._arrived.set()  # Also after an error, since only the commit's answer may have been lost.
        await gateway.bus.wake(record.agent_id, names)

    async def _repeat(self, work: Callable[[], Awaitable[object]], *, affects_health: bool = False) -> None:
        """Each job rests by itself after a failure, so that one in receiving does not break off a send."""
        rest = _FIRST_REST_SECONDS
        while True:
            began = time.monotonic()
            try:
                with cancellable():
                    await work()
                rest = _FIRST_REST_SECONDS
            except LeaseLost:
                raise
            except Exception as error:
                reason = self._log(error)
                if affects_health:
                    await self._record_health(reason)
                if time.monotonic() - began > _LONGEST_REST_SECONDS:
                    rest = _FIRST_REST_SECONDS
                asked = error.seconds if isinstance(error, TryLater) else None
                await asyncio.sleep(max(rest, asked or 0))
                longest = (
                    _BAD_ACCOUNT_REST_SECONDS if isinstance(error, BadAccount) else _LONGEST_REST_SECONDS
                )
                rest = min(2 * rest, longest)

    def _log(self, error: Exception) -> str:
        """Returns the reason. It logs no `exc_info`, whose text could hold the token."""
        settings = self._gateway.settings
        reason = error_line(settings, self._record, error)
        if not isinstance(error, TryLater | SouveraineError):
            trace = without_token(settings, self._record, "".join(traceback.format_exception(error)))
            log.error("channel failed", extra={"trace": trace})
            return f"{type(error).__name__}: {reason}"
        if reason != self._error:
            log.warning("channel will try again", extra={"reason": reason})
        return reason

    async def _record_health(self, error: str | None) -> None:
        now = time.monotonic()
        if error != self._error or self._recorded_at is None or now - self._recorded_at > _HEALTH_SECONDS:
            with contextlib.suppress(Unavailable):
                await self._gateway.store.write(channels.record_health, self._record, error)
                if error != self._error or self._recorded_at is None:
                    self._gateway.bus.note_change(self._record.agent_id)
                self._error, self._recorded_at = error, now
