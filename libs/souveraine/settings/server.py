import re
from pathlib import Path
from typing import Literal

from pydantic import Field, HttpUrl, field_validator

from souveraine.settings.section import Section

Extension = Literal["souveraine.n1", "souveraine.surfacing", "souveraine.git"]


def require_host_and_port(address: str, example: str) -> str:
    host, _, port = address.rpartition(":")
    if not host or not port.isdecimal() or not 0 < int(port) < 65536:
        raise ValueError(f"must be HOST:PORT, such as {example}")
    return address


class LettaCompatSettings(Section):
    version: Literal["1.0"] = "1.0"
    extensions: frozenset[Extension] = frozenset({"souveraine.n1", "souveraine.surfacing", "souveraine.git"})
    """The additions to Letta's API that clients get."""


class ServerSettings(Section):
    enabled: bool = True
    """When false, `souveraine up` refuses to start."""
    bind: str = "127.0.0.1:8283"
    data_dir: Path = Field(Path("~/.souveraine"), validate_default=True)
    public_url: HttpUrl | None = None
    """The gateway's URL behind a proxy, for `souveraine link` and the return from an MCP server's sign-in."""
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    ping_seconds: float = Field(15, gt=0)
    """The longest silence on an event stream."""
    await_consciousness_seconds: float = Field(30, gt=0)
    """The longest that a send with `await_consciousness` waits for the background after its reply."""
    cors_origins: tuple[str, ...] = ()
    """Web origins whose pages may call the API with a key, or `*` for all."""
    letta_compat: LettaCompatSettings = LettaCompatSettings()

    @field_validator("bind")
    @classmethod
    def _is_host_and_port(cls, bind: str) -> str:
        return require_host_and_port(bind, "127.0.0.1:8283")

    @field_validator("cors_origins")
    @classmethod
    def _are_origins(cls, written: tuple[str, ...]) -> tuple[str, ...]:
        """Spelt as browsers send them."""
        origins = [origin.strip().lower().rstrip("/") for origin in written]
        if not all(re.fullmatch(r"\*|[a-z][a-z0-9+.-]*://[^/?#@*\s]+", origin) for origin in origins):
            raise ValueError("each must be * or SCHEME://HOST[:PORT], such as https://app.example")
        return tuple(
            origin.removesuffix(":443" if origin.startswith("https:") else ":80") for origin in origins
        )

    @field_validator("data_dir")
    @classmethod
    def _is_the_data_folder(cls, path: Path) -> Path:
        """A path that ends in `server` names the data folder's own `server` folder."""
        path = path.expanduser().absolute()
        return path.parent if path.name == "server" else path

    @property
    def host(self) -> str:
        return self.bind.rpartition(":")[0].strip("[]")

    @property
    def port(self) -> int:
        return int(self.bind.rpartition(":")[2])
