"""Signs and verifies constitutions, with HMAC-SHA256 over the whole record."""

import hmac
import json
from typing import Any

from souveraine.soul._policy import Layer, Policy
from souveraine.soul._records import Constitution, Unverified


def digest(fields: dict[str, Any], secret: str | bytes) -> str:
    if not secret:
        raise ValueError("the secret is empty")
    canonical = json.dumps(fields, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    key = secret.encode() if isinstance(secret, str) else secret
    return hmac.digest(key, canonical.encode(), "sha256").hex()


def sign(constitution: Constitution, secret: str | bytes) -> Constitution:
    """A copy whose signature covers every other field. An earlier signature is replaced."""
    signature = digest(constitution.model_dump(exclude={"signature"}), secret)
    return constitution.model_copy(update={"signature": signature})


def verify(constitution: Constitution, secret: str | bytes) -> Policy:
    """Checks the signature and returns the policy that evaluates actions, or raises `Unverified`."""
    if not constitution.signature:
        raise Unverified("it is not signed")
    if not hmac.compare_digest(
        sign(constitution, secret).signature.encode(), constitution.signature.encode()
    ):
        raise Unverified("its signature does not match its content")
    return Policy((Layer(constitution),))
