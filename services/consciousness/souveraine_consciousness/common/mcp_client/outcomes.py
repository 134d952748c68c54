"""What a request to an MCP server can come to."""

from dataclasses import dataclass, field
from typing import Any

from souveraine.errors import Invalid


@dataclass
class Result:
    text: str = ""
    """For the model. It includes the structured content."""
    images: list[str] = field(default_factory=list)
    """As `data:` URLs."""
    structured: Any = None
    failed: bool = False


class SessionExpired(Invalid):
    """The server refused the session, so the request did not run and may be sent in a new one."""


class SignInNeeded(Invalid):
    """The server wants its user to sign in."""
