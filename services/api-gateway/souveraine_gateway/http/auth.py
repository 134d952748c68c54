"""Identifies the caller from a request's headers."""

import base64
import hmac
import ipaddress
from urllib.parse import urlsplit

from sqlalchemy import Connection
from starlette.datastructures import Headers

from souveraine.core.backend import Backend
from souveraine.errors import Forbidden, Invalid, Unauthenticated
from souveraine.store.account import users
from souveraine.store.account.users import Caller

_PROXY_HEADERS = ("forwarded", "x-forwarded-for", "x-forwarded-host", "x-forwarded-proto", "x-real-ip", "via")


class Authenticator:
    """Accepts the operator's secret, an API key, or a local request while no key has been made."""

    def __init__(self, backend: Backend) -> None:
        self._store = backend.store
        self._secret = backend.settings.cluster.read_secret().encode()
        self._on_loopback = is_loopback(backend.settings.server.host)

    async def identify(self, headers: Headers) -> Caller:
        key = offered_key(headers)
        name = headers.get("x-souveraine-user", "").encode("latin-1").decode(errors="replace")
        check = headers.get("x-souveraine-user-check")
        if hmac.compare_digest(key.encode(), self._secret):
            # Whoever can read the data folder, as the CLI does, is an operator and may act for any user.
            user_id = await self._store.write(_named_user, name, check) if name else users.OWNER_ID
            return Caller(user_id, operator=True)
        caller = await self._store.read_small(_caller, key, self._on_loopback and is_local(headers))
        if name and check and name != (own := await self._store.read(users.name_of, caller.user_id)):
            raise Forbidden(f"Without the operator's secret, this request acts only for {own!r}.")
        return caller


def _named_user(connection: Connection, name: str, check: str | None) -> str:
    if check is None:
        return users.ensure_user(connection, name)
    if check not in ("known", "known-or-new"):
        raise Invalid("X-Souveraine-User-Check must be known or known-or-new")
    return users.find_user(connection, name, may_be_new=check == "known-or-new")


def _caller(connection: Connection, key: str, local: bool) -> Caller:
    if local and not users.any_key_created(connection):
        return Caller(users.OWNER_ID, operator=False)
    if key and (caller := users.caller_for(connection, key)):
        return caller
    problem = "This key is revoked or not known" if key else "This request needs a key"
    raise Unauthenticated(f"{problem}. Make one with `souveraine keys create --user NAME`.")


def offered_key(headers: Headers) -> str:
    """The key sent as a bearer token, as git's Basic password, or in Letta's old password header."""
    scheme, _, value = (headers.get("authorization") or headers.get("x-bare-password", "")).partition(" ")
    if scheme.lower() != "basic":
        return value.strip()
    if "origin" in headers:
        # A browser adds a Basic password that it remembers to any site's requests.
        return ""
    try:
        return base64.b64decode(value).decode().partition(":")[2]
    except ValueError:
        return ""


def is_local(headers: Headers) -> bool:
    """Whether the request is from this machine, and not from a web page elsewhere or through a proxy."""
    if any(name in headers for name in _PROXY_HEADERS):
        return False
    addresses = [f"//{headers.get('host', '')}", *headers.getlist("origin")]
    try:
        return all(is_loopback(urlsplit(address).hostname or "") for address in addresses)
    except ValueError:
        return False


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
