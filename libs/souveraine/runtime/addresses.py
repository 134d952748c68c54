"""The guard against SSRF: keeps URLs from users and models away from the server's own network."""

import asyncio
import re
import socket
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass
from ipaddress import IPv6Address, ip_address, ip_network
from urllib.parse import urlsplit

from souveraine.errors import Forbidden, Invalid, Unavailable
from souveraine.soul._hosts import ascii_host

Resolver = Callable[[str, int], Awaitable[Sequence[str]]]
"""Looks up the addresses of a host's name and port."""

MAX_URL = 8192
_PORTS = {"http": 80, "https": 443, "ssh": 22}
_NAME = re.compile(r"[a-z0-9_][a-z0-9_.-]*")
_GLOBAL_IPV6 = ip_network("2000::/3")
# Tunnels that carry an IPv4 address, and ranges that clouds use for their own services.
_INDIRECT = tuple(
    map(ip_network, ("2002::/16", "2001::/23", "192.0.0.0/24", "192.88.99.0/24", "168.63.129.16/32"))
)


@dataclass(frozen=True)
class Destination:
    host: str
    port: int
    addresses: tuple[str, ...]
    """The checked addresses. Connect only to these, since a second lookup may differ, and check redirects."""


def is_public(address: str) -> bool:
    ip = ip_address(address)
    if isinstance(ip, IPv6Address) and ip not in _GLOBAL_IPV6:
        return False
    return ip.is_global and not ip.is_multicast and not any(ip in network for network in _INDIRECT)


def is_allowed(host: str, port: int, allowed_hosts: Collection[str]) -> bool:
    """Whether the operator listed this name or address."""
    spellings = {host, f"[{host}]", f"[{host}]:{port}" if ":" in host else f"{host}:{port}"}
    return any(ascii_host(entry) in spellings or _in_network(host, entry) for entry in allowed_hosts)


def host_and_port(url: str, schemes: Collection[str] = ("http", "https")) -> tuple[str, int]:
    """Parses a URL's host and port. Errors never quote the URL, which may hold a password."""
    if len(url) > MAX_URL or re.search(r"[\x00-\x20\x7f\\]", url):
        raise Invalid(f"a URL has at most {MAX_URL} characters, and no space, backslash or control character")
    try:
        parts = urlsplit(url)
        host, port = ascii_host(parts.hostname or "").encode("idna").decode(), parts.port
    except ValueError:
        raise Invalid("the URL's host or port is malformed") from None
    if parts.scheme not in schemes:
        raise Invalid(f"the URL must start with {' or '.join(f'{scheme}://' for scheme in schemes)}")
    if not (_NAME.fullmatch(host) or _is_address(host)) or "%" in host or port == 0:
        raise Invalid("the URL's host or port is malformed")
    return host, port or _PORTS[parts.scheme]


def check_addresses(host: str, port: int, addresses: Sequence[str], allowed_hosts: Collection[str]) -> None:
    if is_allowed(host, port, allowed_hosts):
        return
    if not all(is_public(address) or is_allowed(address, port, allowed_hosts) for address in addresses):
        raise Forbidden(f"{host} is not a public address; an operator can list it in network.allowed_hosts")


async def system_resolver(host: str, port: int) -> list[str]:
    found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
    return [str(address[0]) for *_, address in found]


async def check_url(
    url: str,
    allowed_hosts: Collection[str],
    *,
    schemes: Collection[str] = ("http", "https"),
    resolve: Resolver = system_resolver,
) -> Destination:
    """Resolves a URL and checks its addresses.

    Raises `Invalid` for a malformed URL, `Forbidden` for a guarded address and `Unavailable` for no address.
    """
    host, port = host_and_port(url, schemes)
    try:
        addresses = [host] if _is_address(host) else await resolve(host, port)
    except OSError:
        addresses = []
    if not addresses:
        raise Unavailable(f"cannot find the host {host}")
    check_addresses(host, port, addresses, allowed_hosts)
    return Destination(host, port, tuple(dict.fromkeys(addresses)))


def _is_address(host: str) -> bool:
    return _in_network(host, "0.0.0.0/0") or _in_network(host, "::/0")


def _in_network(host: str, network: str) -> bool:
    try:
        return ip_address(host) in ip_network(network, strict=False)
    except ValueError:
        return False
