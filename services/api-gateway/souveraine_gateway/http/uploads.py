"""Limits the size of request bodies that are streamed, being too big for memory."""

from urllib.parse import unquote_to_bytes

from fastapi import Request
from starlette.types import Message

from souveraine.errors import Invalid, TooLarge


def size_limited(request: Request, most_bytes: int) -> Request:
    """The same request, refused as soon as it declares or sends more than `most_bytes`."""
    refusal = TooLarge(f"an upload here may have {most_bytes // 2**20:,} MiB")
    if int(request.headers.get("content-length", 0)) > most_bytes:
        raise refusal
    received = 0

    async def receive() -> Message:
        nonlocal received
        event = await request.receive()
        received += len(event.get("body", b""))
        if received > most_bytes:
            raise refusal
        return event

    return Request(request.scope, receive)


def require_file_name(request: Request) -> None:
    """Routes are matched without a closing slash, so `notes/` would otherwise make a file called `notes`."""
    if unquote_to_bytes(request.scope["raw_path"]).endswith(b"/"):
        raise Invalid("the path ends with a slash; add the file's name")
