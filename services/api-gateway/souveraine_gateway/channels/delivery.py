"""Sends a channel's rows of the outbox in order, one part at a time, while this gateway holds its lease."""

import asyncio
import contextlib
import logging
import time
import traceback
from dataclasses import dataclass

from sqlalchemy import Connection

from souveraine.domain.backoff import rest_seconds
from souveraine.domain.text import printable_line
from souveraine.errors import NotFound, Unavailable
from souveraine.runtime.telemetry import metrics
from souveraine.store.channels import channels, outbox, sending
from souveraine.store.channels.channels import ChannelRecord
from souveraine.store.channels.outbox import Delivery
from souveraine.store.channels.sending import NextDelivery
from souveraine.store.db.leases import LeaseLost
from souveraine_gateway.channel_kinds.interface import Button, Channel, ChatChannel, Refused, TryLater
from souveraine_gateway.channels.commands import NOTICE, with_prefix
from souveraine_gateway.usecases.context import Gateway

log = logging.getLogger(__name__)

_POLL_SECONDS = 1.0
_SEND_SECONDS = 120
_FINISH_SECONDS = 3
_LONGEST_REST_SECONDS = 60
_MOST_CRASHES = 5
_ERROR_CHARACTERS = 500


@dataclass(frozen=True)
class _Outcome:
    is_last: bool = False
    error: str | None = None
    rest: float | None = None
    """After an error, the seconds until the next attempt. None if there is to be none."""


async def deliver_to_channel(gateway: Gateway, record: ChannelRecord, channel: Channel) -> None:
    """Runs until it is cancelled. Raises `LeaseLost` if the channel is no longer this gateway's."""
    async with gateway.bus.wake_ups(outbox.wake_name(record.id)) as woken:
        while True:
            woken.clear()
            try:
                pause = await _send_next(gateway, record, channel)
            except NotFound:
                raise LeaseLost from None
            except Unavailable as error:
                log.warning("deliveries wait", extra={"channel_id": record.id, "reason": str(error)})
                pause = _POLL_SECONDS
            if pause > 0:
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(min(pause, _POLL_SECONDS)):
                        await woken.wait()


async def _send_next(gateway: Gateway, record: ChannelRecord, channel: Channel) -> float:
    """Returns the seconds to pause. Each part is read anew, so that a drop or a forgetting stops the rest."""
    wait = await gateway.store.read_small(sending.channel_wait, record.id)
    if wait is None or wait > 0:
        return wait or _POLL_SECONDS
    if (found := await gateway.store.read(sending.next_for_channel, record)) is None:
        return _POLL_SECONDS
    if found.outdated:
        await gateway.store.write(sending.discard, found.delivery)
        return 0
    attempt = asyncio.create_task(_attempt(gateway, record, channel, found))
    try:
        await asyncio.shield(attempt)
    except asyncio.CancelledError:
        # A part that has left but is not recorded would be sent again by the next gateway.
        await asyncio.wait([attempt, gateway.stopping], return_when=asyncio.FIRST_COMPLETED)
        await asyncio.wait([attempt], timeout=_FINISH_SECONDS)
        raise
    finally:
        attempt.cancel()
    return 0


async def _attempt(gateway: Gateway, record: ChannelRecord, channel: Channel, found: NextDelivery) -> None:
    outcome = await _send_part(channel, found.chat, found.delivery)
    if outcome.error:
        log.warning("not delivered", extra={"delivery_id": found.delivery.id, "reason": outcome.error})
        metrics.DELIVERIES.labels("outbox", "failed" if outcome.rest is None else "retried").inc()
    elif outcome.is_last:
        metrics.DELIVERIES.labels("outbox", "sent").inc()
        metrics.WAIT_SECONDS.labels("outbox").observe(time.time() - found.delivery.created_at)
    while True:
        try:
            await gateway.store.write(_record, found.delivery, outcome)
            break
        except Unavailable:  # Giving up here would send the part again.
            await asyncio.sleep(_POLL_SECONDS)
    if not isinstance(channel, ChatChannel):
        # It receives nothing, so only sending can show whether it works.
        await gateway.store.write(channels.record_health, record, outcome.error)
    gateway.bus.note_change(record.agent_id)


async def _send_part(channel: Channel, chat: str, delivery: Delivery) -> _Outcome:
    index, rest = delivery.parts_sent, rest_seconds(delivery.failures, _LONGEST_REST_SECONDS)
    try:
        parts = channel.split(_text_for(channel, delivery))
        is_last = index + 1 >= len(parts)
        buttons = [Button(*pair) for pair in delivery.buttons if is_last]
        if index < len(parts):
            async with asyncio.timeout(_SEND_SECONDS):
                await channel.send(chat, parts[index], f"{delivery.id}-{index}", buttons)
    except LeaseLost:
        raise
    except Refused as error:
        return _Outcome(error=_line(error))
    except TryLater as error:
        return _Outcome(
            error=_line(error), rest=rest_seconds(delivery.failures, _LONGEST_REST_SECONDS, error.seconds)
        )
    except Unavailable as error:
        return _Outcome(error=_line(error), rest=rest)
    except TimeoutError:
        return _Outcome(error=f"no answer within {_SEND_SECONDS} s", rest=rest)
    except Exception as error:
        # A fault of ours must not block the channel for days. Its text may hold the token, so it is not kept.
        log.error("sending failed", extra={"trace": "".join(traceback.format_tb(error.__traceback__))})
        again = delivery.failures + 1 < _MOST_CRASHES
        return _Outcome(error=f"sending failed with {type(error).__name__}", rest=rest if again else None)
    return _Outcome(is_last=is_last)


def _record(connection: Connection, delivery: Delivery, outcome: _Outcome) -> None:
    if outcome.error:
        sending.record_failure(connection, delivery, outcome.error, outcome.rest)
    elif outcome.is_last:
        sending.record_sent(connection, delivery)
    else:
        sending.record_part(connection, delivery)


def _line(error: Exception) -> str:
    return printable_line(str(error), _ERROR_CHARACTERS) or type(error).__name__


def _text_for(channel: Channel, delivery: Delivery) -> str:
    if delivery.kind == NOTICE and isinstance(channel, ChatChannel):
        return with_prefix(delivery.text, channel.command_prefix)
    if delivery.kind != outbox.APPROVAL:
        return delivery.text
    if isinstance(channel, ChatChannel):
        return f"{delivery.text}\n\nAnswer {channel.command_prefix}approve or {channel.command_prefix}deny."
    return f"{delivery.text}\n\nAnswer in the viewport, or in `souveraine chat`."
