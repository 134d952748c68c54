"""The connection settings of an MCP server, and the local names of its tools."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Literal
from urllib.parse import parse_qsl, unquote, urlsplit

from pydantic import BaseModel, Field, TypeAdapter

from souveraine.domain.inline_secrets import masked, tokens_in_arguments, tokens_in_path
from souveraine.errors import Invalid
from souveraine.runtime.addresses import host_and_port
from souveraine.runtime.secrets import seal, unseal
from souveraine.settings import Settings

_MAX_NAME = 64
_TEMPLATE = re.compile(r"\{\{ *+([A-Za-z_]\w*+) *+(?:\|([^{}]*+))?\}\}")
"""Letta's `{{ NAME }}` and `{{ NAME | default }}`."""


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
    mcp_server_type: Literal["streamable_http", "sse"] = "streamable_http"
    server_url: str = Field(repr=False)
    auth_header: str | None = None
    auth_token: str | None = Field(None, repr=False)
    custom_headers: dict[str, str] = Field(default_factory=dict, repr=False)
    oauth_issuer: str | None = None
    oauth_client_id: str | None = None
    oauth_client_secret: str | None = Field(None, repr=False)
    oauth_scopes: list[str] = Field(default_factory=list)
    by_operator: bool = False
    """Whether an operator set the URL, which then need not be a public address."""

    def headers(self) -> dict[str, str]:
        """The headers to send. `Authorization` needs a scheme, so a bare token is sent as a bearer token."""
        if not self.auth_token:
            return self.custom_headers
        name = self.auth_header or "Authorization"
        bare = name.lower() == "authorization" and " " not in self.auth_token
        return self.custom_headers | {name: "Bearer " * bare + self.auth_token}

    def allowed_hosts(self, settings: Settings) -> list[str]:
        """The hosts that need not be public, for the server and for every URL that it names."""
        host, port = host_and_port(self.server_url)
        own = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        return [*settings.network.allowed_hosts, *[own] * self.by_operator]

    def may_use_oauth(self) -> bool:
        has_password = "@" in urlsplit(self.server_url).netloc
        return not has_password and "authorization" not in map(str.lower, self.headers())

    def oauth_identity(self) -> tuple[object, ...]:
        """What a sign-in holds for."""
        return self.server_url, self.oauth_issuer, self.oauth_client_id, self.oauth_scopes

    def variables(self) -> set[str]:
        """The names of the agent's secrets that the headers use."""
        return {found[1] for value in self.headers().values() for found in _TEMPLATE.finditer(value)}

    def for_agent(self, agent_id: str | None, secrets: Mapping[str, str]) -> "HttpConfig":
        """With the agent's secrets filled in. With no agent, a header that needs one is left out."""

        def filled(value: str) -> str | None:
            missing = [
                found[1] for found in _TEMPLATE.finditer(value) if not found[2] and found[1] not in secrets
            ]
            if missing and agent_id:
                raise Invalid(
                    f"the MCP server's headers need the secret {missing[0]}, which this agent lacks"
                )
            value = _TEMPLATE.sub(lambda found: secrets.get(found[1], found[2] or "").strip(), value)
            if not re.fullmatch(r"[ -~]*", value):
                raise Invalid("a secret for the MCP server's headers holds a character that a header cannot")
            return None if missing else value.strip()

        headers = {name: filled(value) for name, value in self.custom_headers.items()}
        if "x-agent-id" not in map(str.lower, headers):
            headers["X-Agent-Id"] = agent_id
        kept = {name: value for name, value in headers.items() if value is not None}
        return self.model_copy(update={"auth_token": filled(self.auth_token or ""), "custom_headers": kept})

    def shown_url(self) -> str:
        """The URL without its user, password and query, and with any token in the path masked."""
        parts = urlsplit(self.server_url)
        path = masked(parts.path, tokens_in_path(parts.path))
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{path}"

    def secrets(self) -> list[str]:
        parts = urlsplit(self.server_url)
        in_headers = [
            value.rpartition(" ")[2] for name, value in self.headers().items() if name != "X-Agent-Id"
        ]
        in_query = [value for _, value in parse_qsl(parts.query)]
        return [
            *in_headers,
            *in_query,
            self.oauth_client_secret or "",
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
    error: str | None = field(default=None, compare=False)
    """Why its tools could not be listed the last time."""
    skipped_tools: list[dict[str, str]] = field(default_factory=list, compare=False)
    """The `name` and `reason` of each tool that the last listing left out."""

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
