"""Ids of the form `<prefix>-<uuid4>`."""

import hashlib
import uuid


def new_id(prefix: str) -> str:
    return f"{prefix}-{uuid.uuid4()}"


def renamed_id(prefix: str, other: str) -> str:
    """The same UUID under another prefix."""
    return f"{prefix}-{other.partition('-')[2]}"


def derived_id(prefix: str, *seeds: str) -> str:
    """An id that is the same for the same seeds, so that work repeated after a crash names the same thing."""
    digest = hashlib.sha256("\0".join(seeds).encode()).digest()
    return f"{prefix}-{uuid.UUID(bytes=digest[:16], version=4)}"
