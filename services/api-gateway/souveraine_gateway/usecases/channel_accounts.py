"""Opens the account that a channel's row describes. Imported on first use, as it loads an HTTP client."""

import asyncio
import base64
import contextlib
import importlib
from collections.abc import AsyncIterator, Collection, Sequence
from urllib.parse import quote

import httpx

from souveraine.domain.ids import derived_id
from souveraine.domain.inline_secrets import masked
from souveraine.domain.text import clean, one_line, printable_line, shorten
from souveraine.errors import Invalid, Unavailable
from souveraine.runtime.addresses import check_url, host_and_port
from souveraine.runtime.secrets import seal, unseal
from souveraine.settings import Settings
from souveraine.store.channels.channels import ChannelRecord
from souveraine_gateway.channel_kinds.guarded_client import guarded_client
from souveraine_gateway.channel_kinds.interface import (
    Account,
    Channel,
    Incoming,
    Refused,
    Save,
    TryLater,
)
from souveraine_gateway.channel_kinds.matrix_api import log_in


@contextlib.asynccontextmanager
async def open_channel(
    settings: Settings, record: ChannelRecord, save: Save, sealed_state: str
) -> AsyncIterator[Channel]:
    # Matrix's libraries take about a second to load, during which requests and leases must go on.
    module = await asyncio.to_thread(
        importlib.import_module, f"souveraine_gateway.channel_kinds.{record.kind}"
    )
    kind: type[Channel] = module.CHANNEL
    token, topic = unseal(settings, record.sealed_token, "tools"), None if record.sender else record.chat
    account = Account(token, record.api_url, _state(settings, sealed_state), topic or "")
    async with _client(settings, record) as http:
        channel = kind(account, http, save)
        try:
            yield channel
        finally:
            await channel.close()


def seal_state(settings: Settings, state: bytes) -> str:
    return seal(settings, base64.b64encode(state).decode(), "tools")


async def prove_account(settings: Settings, record: ChannelRecord, sealed_state: str) -> tuple[str, str]:
    """Returns the account's name, and an id that is the same for every channel with this account."""
    await _check_address(settings, record)
    async with open_channel(settings, record, _save_nothing, sealed_state) as channel:
        try:
            name = printable_line(await channel.check(), 256)
        except (TryLater, Refused) as error:
            raise Invalid(error_line(settings, record, error)) from None
        except (LookupError, TypeError, AttributeError):
            raise Invalid(f"the address does not answer as a {record.kind} server does") from None
        return name, derived_id("account", record.kind, channel.identity(name))


async def log_in_to_matrix(settings: Settings, record: ChannelRecord, user: str, password: str) -> str:
    """Returns the token of a new device."""
    if not record.api_url:
        raise Invalid("A Matrix channel needs `api_url`, the address of the account's homeserver.")
    await _check_address(settings, record)
    async with _client(settings, record) as http:
        try:
            return await log_in(http, record.api_url, user.strip(), password)
        except (TryLater, Refused) as error:
            raise Invalid(error_line(settings, record, error)) from None


def without_token(settings: Settings, record: ChannelRecord, text: str) -> str:
    """The kinds keep tokens out of their own errors, but a library or a service may quote a request."""
    with contextlib.suppress(Unavailable):
        token = unseal(settings, record.sealed_token, "tools")
        text = masked(text, filter(None, (token, quote(token, safe=""), token.rpartition(":")[2])))
    return clean(text)


def error_line(settings: Settings, record: ChannelRecord, error: BaseException) -> str:
    return shorten(one_line(without_token(settings, record, str(error) or type(error).__name__)), 500)


async def _check_address(settings: Settings, record: ChannelRecord) -> None:
    if record.api_url:
        with contextlib.suppress(Unavailable):  # The first request says that the host cannot be found.
            await check_url(record.api_url, _allowed_hosts(settings, record))


def _state(settings: Settings, sealed: str) -> bytes:
    """Empty if the secret was lost, so that entering the token again is enough to start over."""
    with contextlib.suppress(Unavailable):
        return base64.b64decode(unseal(settings, sealed, "tools"))
    return b""


def _client(settings: Settings, record: ChannelRecord) -> httpx.AsyncClient:
    if record.api_url:
        return guarded_client(_allowed_hosts(settings, record))
    # The service's own address is no user's choice, so it may be reached through the environment's proxy.
    try:
        return httpx.AsyncClient()
    except (ImportError, ValueError):
        raise Unavailable("the server's proxy variables must name an http:// or https:// proxy") from None


def _allowed_hosts(settings: Settings, record: ChannelRecord) -> Collection[str]:
    if record.api_url and record.trusted_url:
        return [host_and_port(record.api_url)[0], *settings.network.allowed_hosts]
    return settings.network.allowed_hosts


async def _save_nothing(state: bytes, messages: Sequence[Incoming]) -> None:
    raise AssertionError("a check changes nothing")
