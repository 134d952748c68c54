"""One bounded HTTP request to a chat service, whose failures never quote the address or the token."""

import asyncio
import json
from dataclasses import dataclass
from typing import Any

import httpx

from souveraine.domain.images import media_type
from souveraine.errors import network_fault
from souveraine_gateway.channel_kinds.interface import Refused, TryLater

REQUEST_SECONDS = 30.0
LARGEST_ANSWER = 32 * 2**20


@dataclass(frozen=True)
class Answer:
    status: int
    headers: httpx.Headers
    content: bytes

    def json(self) -> dict[str, Any]:
        """Empty unless the body is a JSON object."""
        try:
            body = json.loads(self.content)
        except (ValueError, RecursionError):
            return {}
        return body if isinstance(body, dict) else {}


async def request(
    http: httpx.AsyncClient,
    service: str,
    method: str,
    url: str,
    *,
    seconds: float = REQUEST_SECONDS,
    most_bytes: int | None = None,
    **options: Any,
) -> Answer:
    """Raises `Refused` if a successful answer is over `most_bytes`."""
    try:
        # httpx bounds each read, and so not an answer that trickles.
        async with (
            asyncio.timeout(seconds),
            http.stream(method, url, timeout=seconds, follow_redirects=False, **options) as response,
        ):
            content = bytearray()
            async for chunk in response.aiter_bytes():
                content += chunk
                if most_bytes is not None and response.is_success and len(content) > most_bytes:
                    raise Refused(f"What {service} sent is over {most_bytes:,} bytes.")
                if len(content) > max(LARGEST_ANSWER, most_bytes or 0):
                    raise TryLater(f"{service} sent an answer of over {LARGEST_ANSWER:,} bytes.")
            return Answer(response.status_code, response.headers, bytes(content))
    except (TimeoutError, httpx.TimeoutException):
        raise TryLater(f"{service} did not answer within {seconds:g} s.") from None
    except httpx.ConnectError as error:
        raise TryLater(f"{service} cannot be reached: {error}") from None
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise TryLater(f"The request to {service} failed ({network_fault(error)}).") from None


def image_type(content: bytes) -> str:
    if name := media_type(content):
        return name
    raise Refused("The photo is not a JPEG, PNG, GIF or WebP image.")
