import base64


def image(size=64):
    """A part of a message that holds a PNG of about `size` bytes."""
    data = base64.b64encode(b"\x89PNG\r\n\x1a\n" + bytes(size)).decode()
    return {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": data}}


def with_image(text, size=64):
    return [{"type": "text", "text": text}, image(size)]
