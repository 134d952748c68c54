"""Normalises host names and addresses, so that each host has one spelling."""

import re
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address

import idna

_NUMBER = re.compile(r"0x[0-9a-f]{1,8}|0[0-7]{0,11}|[1-9][0-9]{0,9}")


def ascii_host(host: str) -> str:
    """A name in lower case and punycode, as a browser sends it. An impossible name stays as it is."""
    if host.isascii():
        return host.lower()
    try:
        labels = idna.uts46_remap(host, std3_rules=False).split(".")
    except idna.IDNAError:
        return host.lower()
    return ".".join(one if one.isascii() else f"xn--{one.encode('punycode').decode()}" for one in labels)


def canonical_host(host: str) -> str:
    host = ascii_host(host).rstrip(".")
    if ":" in host:
        with suppress(ValueError):
            address = IPv6Address(host[1:-1] if host.startswith("[") and host.endswith("]") else host)
            return str(address.ipv4_mapped or address)
    return _dotted(host.split(".")) or host


def _dotted(parts: list[str]) -> str | None:
    """Reads an IPv4 address as resolvers do: also in octal, in hexadecimal and in fewer than four parts."""
    if len(parts) > 4 or not all(map(_NUMBER.fullmatch, parts)):
        return None
    *leading, last = (int(part, 16 if "x" in part else 8 if part[0] == "0" else 10) for part in parts)
    try:
        return str(IPv4Address(bytes(leading) + last.to_bytes(4 - len(leading))))
    except (ValueError, OverflowError):
        return None
