"""An agent's public key: parsing it, checking a signature with it, and its glyph."""

import re

from souveraine.errors import Invalid

_SHAPES = "◇◆○●△▲▽▼□■◐◑◒◓☆★"


def glyph(public_key: str) -> str:
    """A shape for each of the key's first four hex digits. It is a badge, and proves nothing."""
    return "".join(_SHAPES[int(digit, 16)] for digit in public_key[:4])


def parse_public_key(text: str) -> bytes:
    return _from_hex(text, 32, "a public key")


def signature_is_valid(public_key: bytes, message: str, signature: str) -> bool:
    from cryptography.exceptions import InvalidSignature
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

    try:
        key = Ed25519PublicKey.from_public_bytes(public_key)
        key.verify(_from_hex(signature, 64, "a signature"), message.encode(errors="replace"))
    except InvalidSignature:
        return False
    return True


def _from_hex(text: str, size: int, what: str) -> bytes:
    if not re.fullmatch(f"[0-9a-fA-F]{{{size * 2}}}", text.strip()):
        raise Invalid(f"{what} is {size * 2} hex digits")
    return bytes.fromhex(text)
