"""Tells images by their bytes, since senders label files as they please and providers refuse a wrong type."""

import base64
import re

NOT_AN_IMAGE = "it is not a PNG, JPEG, GIF or WebP"

_SIGNATURES = {
    "image/png": rb"\x89PNG\r\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"RIFF....WEBP",
}


def media_type(content: bytes) -> str | None:
    return next((name for name, start in _SIGNATURES.items() if re.match(start, content, re.DOTALL)), None)


def data_url(content: bytes) -> str | None:
    """None unless it is an image of a kind that providers take."""
    name = media_type(content)
    return f"data:{name};base64,{base64.b64encode(content).decode()}" if name else None


def decoded(data: str) -> bytes:
    """Empty unless it is base64."""
    try:
        return base64.b64decode(data)
    except ValueError:
        return b""
