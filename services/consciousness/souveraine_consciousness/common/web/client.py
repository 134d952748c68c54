"""An HTTP GET with a size limit. Imported on first use, since most workers never need an HTTP client."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import aiohttp

from souveraine.errors import Unavailable, network_fault
from souveraine.runtime.pinned_resolver import PinnedResolver

MAX_BODY_BYTES = 2 << 20
"""The limit after decompression. The rest is not read."""


@dataclass(frozen=True)
class Answer:
    status: int
    location: str | None
    content_type: str
    charset: str | None
    body: bytes
    cut_short: bool


async def get(
    url: str, host: str, *, addresses: Sequence[str] = (), query: Mapping[str, str] | None = None
) -> Answer:
    """Follows no redirect and uses no proxy. Errors name the host, since a URL may hold a password."""
    connector = aiohttp.TCPConnector(resolver=PinnedResolver(addresses) if addresses else None)
    try:
        async with (
            aiohttp.ClientSession(connector=connector, headers={"User-Agent": "Souveraine"}) as session,
            session.get(url, params=query, allow_redirects=False) as response,
        ):
            body = bytearray()
            while len(body) <= MAX_BODY_BYTES and (chunk := await response.content.read(1 << 16)):
                body += chunk
            return Answer(
                response.status,
                response.headers.get("Location") if 300 <= response.status < 400 else None,
                response.content_type,
                response.charset,
                bytes(body[:MAX_BODY_BYTES]),
                len(body) > MAX_BODY_BYTES,
            )
    except (aiohttp.ClientError, ValueError) as error:
        raise Unavailable(f"{host} gave no usable answer ({network_fault(error)})") from None
