from pydantic import Field

from souveraine.settings.section import Section


class LimitSettings(Section):
    """Each gateway counts for itself."""

    max_body_mb: int = Field(64, ge=1)
    """Of a JSON body or frame. Uploads and git pushes are streamed, and have limits of their own."""
    max_streams: int = Field(2000, ge=1)
    """Event streams, sends and sockets that one user has open."""
    requests_per_second: float = Field(500, gt=0)
    """For each key."""
    keyless_requests_per_second: float = Field(100, gt=0)
    """For each address, of requests that have no valid key."""
    burst_seconds: float = Field(10, gt=0)
    """How many seconds' worth of requests may come at once."""
