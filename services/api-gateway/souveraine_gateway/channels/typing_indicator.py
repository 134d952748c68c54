"""Shows the person that a reply to them is being written."""

import asyncio
import contextlib

from sqlalchemy import Connection

from souveraine.store.channels import channels
from souveraine.store.channels.channels import ChannelRecord
from souveraine_gateway.channel_kinds.interface import ChatChannel, Refused, TryLater
from souveraine_gateway.usecases.context import Gateway

_RENEW_SECONDS = 4


class TypingIndicator:
    def __init__(self, gateway: Gateway, record: ChannelRecord, channel: ChatChannel) -> None:
        self._store = gateway.store
        self._record = record
        self._channel = channel
        self._begun = asyncio.Event()

    def begin(self) -> None:
        self._begun.set()

    async def show(self) -> None:
        """Shows it once if a turn is under way, and waits until there is reason to look again."""
        self._begun.clear()
        if chat := await self._store.read(self._chat_being_answered):
            with contextlib.suppress(TryLater, Refused):  # Nothing is lost without it.
                await self._channel.show_typing(chat)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_RENEW_SECONDS if chat else None):
                await self._begun.wait()

    def _chat_being_answered(self, connection: Connection) -> str | None:
        if not channels.active_runs(connection, self._record):
            return None
        return channels.get_channel(connection, self._record.id).chat
