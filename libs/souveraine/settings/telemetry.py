from pydantic import HttpUrl, field_validator

from souveraine.settings.section import Section
from souveraine.settings.server import require_host_and_port


class TelemetrySettings(Section):
    listen: str = ""
    """Where `/metrics`, `/live` and `/ready` are served. Empty means nowhere."""
    otlp_endpoint: HttpUrl | None = None
    """A collector that takes traces as OTLP over HTTP."""

    @field_validator("listen")
    @classmethod
    def _is_host_and_port(cls, listen: str) -> str:
        return listen and require_host_and_port(listen, "127.0.0.1:9283")
