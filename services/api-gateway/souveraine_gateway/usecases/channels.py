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
from souveraine.store.channels import channels
from souveraine.store.channels.channels import ChannelRecord
from souveraine_gateway.schemas.channels import NOTIFYING_KINDS, ChannelUpdate, NewChannel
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
    if "token" in body.model_fields_set:
        if not body.token and record.kind not in NOTIFYING_KINDS:
            raise Invalid(f"a {record.kind} channel needs a token")
        sealed = seal(context.settings, body.token or "", "tools")
        name, account = await _prove(context, replace(record, sealed_token=sealed))
        if account != record.account:
            raise Invalid(f"this token belongs to another bot, {name}: add that as a channel of its own")
        values |= {"sealed_token": sealed, "name": name, "last_error": None, "failing_since": None}
    changed = await context.gateway.store.write(_change, record, values)
    await context.gateway.bus.wake(record.agent_id, [CHANNELS_CHANGED])
    return changed


async def renew_pairing(context: RequestContext, record: ChannelRecord) -> tuple[ChannelRecord, str]:
    """Replaces any earlier code. Whoever is paired stays so until the new one is used."""
    if record.kind in NOTIFYING_KINDS:
        raise Invalid(f"a channel of the kind {record.kind} only sends, and needs no pairing")
    code = pairing.new_code()
    return await context.gateway.store.write(_change, record, _open_pairing(code)), code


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


def _open_pairing(code: str) -> dict[str, Any]:
    expiry = time.time() + pairing.CODE_SECONDS
    return {"pairing_digest": pairing.digest_of(code), "pairing_expires_at": expiry, "pairing_guesses": {}}


def _change(connection: Connection, record: ChannelRecord, values: dict[str, Any]) -> ChannelRecord:
    lock_agent(connection, record.agent_id)
    if values:
        channels.update_channel(connection, record.id, **values)
    return channels.get_channel(connection, record.id)
