"""Decides which incoming messages are stored. Only the paired person's are, and nobody else is answered."""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from sqlalchemy import Connection

from souveraine.domain import pairing
from souveraine.domain.text import clean, printable_line
from souveraine.store.channels import channels, inbox, outbox
from souveraine.store.channels.channels import ChannelRecord
from souveraine.store.channels.inbox import InboxMessage
from souveraine_gateway.channel_kinds.interface import Incoming
from souveraine_gateway.channels.commands import HELP, parse_command, say

MAX_WAITING = 200


def admit(
    connection: Connection, held: ChannelRecord, sealed_state: str, messages: Sequence[Incoming]
) -> list[str]:
    """Stores the messages with the state that has moved past them. Returns whom to wake."""
    record, names = channels.lock_held(connection, held), []
    channels.update_channel(connection, record.id, sealed_state=sealed_state)
    refused, room = 0, MAX_WAITING - inbox.count_waiting(connection, record.id)
    for incoming in messages:
        if not incoming.private:
            continue
        message, command = _stored(record, incoming), parse_command(incoming.text)
        if command.name == "start" and command.argument and (record.pairing_expires_at or 0) > time.time():
            record = _try_pairing(connection, record, incoming, command.argument)
            if record.pairing_digest is None:
                inbox.add(connection, message)
                inbox.take(connection, message)
                names += say(connection, record.id, f"Paired. {HELP}")
                continue
        if (incoming.chat, incoming.sender) == (record.chat, record.sender) and inbox.add(
            connection, message
        ):
            room -= 1
            if room < 0 and command.name != "stop":
                inbox.take(connection, message)
                refused += 1
    if refused:
        text = f"{MAX_WAITING} messages are waiting already, so I left out your last {refused}."
        names += say(connection, record.id, text)
    return names


def _try_pairing(
    connection: Connection, record: ChannelRecord, incoming: Incoming, code: str
) -> ChannelRecord:
    """Returns the row afterwards. A right code is used up."""
    right, guesses = pairing.try_code(
        record.pairing_digest or "", record.pairing_guesses, incoming.sender, code
    )
    values: dict[str, Any] = {"pairing_guesses": guesses}
    if right:
        if record.sender != incoming.sender:
            outbox.fail_pending(connection, record.id, "it was meant for the person who was paired before")
        values |= {"pairing_digest": None, "pairing_expires_at": None}
        values |= {"chat": incoming.chat, "sender": incoming.sender}
        values["sender_name"] = printable_line(incoming.sender_name, 256)
    channels.update_channel(connection, record.id, **values)
    return replace(record, **values)


def _stored(record: ChannelRecord, incoming: Incoming) -> InboxMessage:
    content = (incoming.text, incoming.image, incoming.button, incoming.unreadable)
    text, image, button, unreadable = map(clean, content)
    return InboxMessage(
        record.id,
        clean(incoming.id),
        record.agent_id,
        text,
        image,
        button,
        unreadable,
        file=clean(incoming.file),
        file_name=clean(incoming.file_name),
    )
