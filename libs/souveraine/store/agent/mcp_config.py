"""The connection settings of an MCP server, and the local names of its tools."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Annotated, Literal
from urllib.parse import parse_qsl, unquote, urlsplit

from pydantic import BaseModel, Field, TypeAdapter

from souveraine.domain.inline_secrets import masked, tokens_in_arguments, tokens_in_path
from souveraine.runtime.secrets import seal, unseal
from souveraine.settings import Settings

_MAX_NAME = 64


class StdioConfig(BaseModel):
    mcp_server_type: Literal["stdio"] = "stdio"
    command: str
    args: list[str] = Field(default_factory=list)
    env: dict[str, str] = Field(default_factory=dict, repr=False)
    network: bool = False

    def shown_args(self) -> list[str]:
        # Each with the one before it, so that a short token is not masked inside other arguments.
        return [
            masked(argument, tokens_in_arguments(self.args[max(0, at - 1) : at + 1]))
            for at, argument in enumerate(self.args)
        ]

    def secrets(self) -> list[str]:
        return [*self.env.values(), *tokens_in_arguments(self.args)]


class HttpConfig(BaseModel):
    mcp_server_type: Literal["streamable_http"] = "streamable_http"
    server_url: str = Field(repr=False)
    auth_header: str | None = None
    auth_token: str | None = Field(None, repr=False)
    custom_headers: dict[str, str] = Field(default_factory=dict, repr=False)
    by_operator: bool = False
    """Whether an operator set the URL, which then need not be a public address."""

    def headers(self) -> dict[str, str]:
        """The headers to send. `Authorization` needs a scheme, so a bare token is sent as a bearer token."""
        if not self.auth_token:
            return self.custom_headers
        name = self.auth_header or "Authorization"
        bare = name.lower() == "authorization" and " " not in self.auth_token
        return self.custom_headers | {name: "Bearer " * bare + self.auth_token}

    def shown_url(self) -> str:
        """The URL without its user, password and query, and with any token in the path masked."""
        parts = urlsplit(self.server_url)
        path = masked(parts.path, tokens_in_path(parts.path))
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{path}"

    def secrets(self) -> list[str]:
        parts = urlsplit(self.server_url)
        in_headers = [value.rpartition(" ")[2] for value in self.headers().values()]
        in_query = [value for _, value in parse_qsl(parts.query)]
        return [
            *in_headers,
            *in_query,
            *tokens_in_path(parts.path),
            unquote(parts.password or parts.username or ""),
        ]


McpConfig = StdioConfig | HttpConfig
_CONFIG: TypeAdapter[McpConfig] = TypeAdapter(Annotated[McpConfig, Field(discriminator="mcp_server_type")])


@dataclass(frozen=True)
class McpServer:
    id: str
    user_id: str
    name: str
    sealed_config: str
    created_at: float

    def config(self, settings: Settings) -> McpConfig:
        return _CONFIG.validate_json(unseal(settings, self.sealed_config, "tools"))


def seal_config(settings: Settings, config: McpConfig) -> str:
    return seal(settings, config.model_dump_json(), "tools")


def local_name(server_name: str, remote_name: str, taken: Collection[str]) -> str:
    """A tool name that providers accept and no other tool has. The server's name is prefixed if need be."""
    plain, prefixed = (
        re.sub(r"[^A-Za-z0-9_-]", "_", name)[:_MAX_NAME] or "_"
        for name in (remote_name, f"{server_name[:24]}_{remote_name}")
    )
    name, number = prefixed if plain in taken else plain, 1
    while name in taken:
        number += 1
        name = f"{prefixed[: _MAX_NAME - 6]}_{number}"
    return name
