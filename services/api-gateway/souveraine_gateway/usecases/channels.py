"""Adding, changing and removing an agent's channels. `souveraine_gateway.channels` runs them."""

import time
from dataclasses import replace
from typing import Any

from sqlalchemy import Connection

from souveraine.domain import pairing
from souveraine.domain.ids import derived_id, new_id
from souveraine.errors import Invalid
from souveraine.runtime.secrets import seal
from souveraine.store.agent.agents import Agent, lock_agent
from souveraine.store.channels import channels, inbox, outbox
from souveraine.store.channels.channels import ChannelRecord
from souveraine_gateway.schemas.channels import NOTIFYING_KINDS, ChannelUpdate, MatrixLogin, NewChannel
from souveraine_gateway.usecases.context import RequestContext

CHANNELS_CHANGED = "channels"
"""The name that wakes the gateways to look at their leases."""


async def list_channels(context: RequestContext, agent: Agent) -> list[ChannelRecord]:
    return await context.gateway.store.read(channels.list_channels, agent.id)


async def get_channel(context: RequestContext, agent: Agent, channel_id: str) -> ChannelRecord:
    return await context.gateway.store.read(channels.get_channel, channel_id, agent.id)


async def create_channel(
    context: RequestContext, agent: Agent, body: NewChannel
) -> tuple[ChannelRecord, str | None]:
    """Returns the channel, and its pairing code if it needs one."""
    record = ChannelRecord(
        new_id("channel"),
        agent.id,
        body.kind,
        name="",
        sealed_token=seal(context.settings, body.token or "", "tools"),
        api_url=body.api_url,
        # A server without keys answers only on loopback, to the one person who runs it.
        trusted_url=context.caller.operator or context.caller.keyless,
        chat=body.topic,
        quiet_hours=body.quiet_hours,
    )
    if body.login:
        record = replace(record, sealed_token=await _log_in(context, record, body.login))
    name, account = await _prove(context, record)
    record, code = replace(record, name=name, account=account), None
    if record.kind not in NOTIFYING_KINDS:
        code = pairing.new_code()
        record = replace(record, **_open_pairing(code))
    await context.gateway.store.write(channels.create_channel, record)
    await context.gateway.bus.wake(agent.id, [CHANNELS_CHANGED])
    return record, code


async def update_channel(
    context: RequestContext, record: ChannelRecord, body: ChannelUpdate
) -> ChannelRecord:
    values: dict[str, Any] = body.model_dump(include={"quiet_hours"}, exclude_unset=True)
    if body.login or "token" in body.model_fields_set:
        if not (body.token or body.login or record.kind in NOTIFYING_KINDS):
            raise Invalid(f"a {record.kind} channel needs a token")
        given = seal(context.settings, body.token or "", "tools")
        sealed = await _log_in(context, record, body.login) if body.login else given
        name, account = await _prove(context, replace(record, sealed_token=sealed))
        if account != record.account:
            raise Invalid(f"this token belongs to another bot, {name}: add that as a channel of its own")
        values |= {"sealed_token": sealed, "name": name, "last_error": None, "failing_since": None}
    changed = await context.gateway.store.write(_change, record, values)
    await context.gateway.bus.wake(record.agent_id, [CHANNELS_CHANGED])
    return changed


async def renew_pairing(context: RequestContext, record: ChannelRecord) -> tuple[ChannelRecord, str]:
    """Replaces any earlier code. Whoever is paired stays so until the new one is used."""
    _check_pairs(record)
    code = pairing.new_code()
    return await context.gateway.store.write(_change, record, _open_pairing(code)), code


async def unpair(context: RequestContext, record: ChannelRecord) -> ChannelRecord:
    _check_pairs(record)

    def transaction(connection: Connection) -> ChannelRecord:
        cleared = ("chat", "sender", "sender_name", "pairing_digest", "pairing_expires_at")
        changed = _change(connection, record, dict.fromkeys(cleared))
        outbox.fail_pending(connection, record.id, "the channel was unpaired")
        for message in inbox.waiting(connection, record.id):
            inbox.take(connection, message)
        return changed

    return await context.gateway.store.write(transaction)


async def delete_channel(context: RequestContext, record: ChannelRecord) -> None:
    await context.gateway.store.write(channels.delete_channel, record)
    await context.gateway.bus.wake(record.agent_id, [CHANNELS_CHANGED])


async def _prove(context: RequestContext, record: ChannelRecord) -> tuple[str, str]:
    from souveraine_gateway.usecases.channel_accounts import prove_account

    state = await context.gateway.store.read(channels.sealed_state, record.id)
    name, account = await prove_account(context.settings, record, state)
    if record.kind in NOTIFYING_KINDS:
        # Nothing is read from a topic, so agents may share one.
        return name, derived_id("account", account, record.agent_id, record.chat or "")
    return name, account


async def _log_in(context: RequestContext, record: ChannelRecord, login: MatrixLogin) -> str:
    """Returns the new token, sealed."""
    from souveraine_gateway.usecases.channel_accounts import log_in_to_matrix

    if record.kind != "matrix":
        raise Invalid("only a Matrix channel takes a `login`")
    token = await log_in_to_matrix(context.settings, record, login.user, login.password)
    return seal(context.settings, token, "tools")


def _check_pairs(record: ChannelRecord) -> None:
    if record.kind in NOTIFYING_KINDS:
        raise Invalid(f"a channel of the kind {record.kind} only sends, and needs no pairing")


def _open_pairing(code: str) -> dict[str, Any]:
    expiry = time.time() + pairing.CODE_SECONDS
    return {"pairing_digest": pairing.digest_of(code), "pairing_expires_at": expiry, "pairing_guesses": {}}


def _change(connection: Connection, record: ChannelRecord, values: dict[str, Any]) -> ChannelRecord:
    lock_agent(connection, record.agent_id)
    if values:
        channels.update_channel(connection, record.id, **values)
    return channels.get_channel(connection, record.id)
