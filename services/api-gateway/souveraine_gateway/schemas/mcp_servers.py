"""Letta's MCP servers: the bodies that define one, and what is shown of it."""

from typing import Annotated, Literal

from pydantic import Field

from souveraine.domain.inline_secrets import MASK
from souveraine.errors import Forbidden, Invalid
from souveraine.runtime.addresses import MAX_URL, host_and_port
from souveraine.store.agent.mcp_config import HttpConfig, McpConfig, McpServer, StdioConfig
from souveraine.store.agent.tools import ToolRecord
from souveraine_gateway.schemas.common import Body, GivenName, Json

_Text = Annotated[str, Field(max_length=16_384)]
_Variable = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$", max_length=256)]
_HeaderName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_.-]+$", max_length=256)]
_HeaderValue = Annotated[str, Field(pattern=r"^([!-~]([ -~]*[!-~])?)?$", max_length=16_384)]
_Scope = Annotated[str, Field(pattern=r"^[!#-\[\]-~]+$", max_length=256)]
_TRANSPORT_HEADERS = {"host", "content-length", "transfer-encoding", "connection", "upgrade"}


class ConfigBody(Body):
    """In an update, what is null or left out stays as it is."""

    mcp_server_type: Literal["stdio", "streamable_http", "sse"] | None = None
    command: Annotated[_Text, Field(min_length=1)] | None = None
    args: Annotated[list[_Text], Field(max_length=256)] | None = None
    env: Annotated[dict[_Variable, _Text], Field(max_length=256)] | None = None
    network: bool | None = None
    server_url: Annotated[str, Field(max_length=MAX_URL)] | None = None
    auth_header: _HeaderName | None = None
    auth_token: _HeaderValue | None = None
    custom_headers: Annotated[dict[_HeaderName, _HeaderValue], Field(max_length=64)] | None = None
    oauth_issuer: Annotated[str, Field(max_length=MAX_URL)] | None = None
    oauth_client_id: _HeaderValue | None = None
    oauth_client_secret: _HeaderValue | None = None
    oauth_scopes: Annotated[list[_Scope], Field(max_length=64)] | None = None

    def applied_to(self, old: McpConfig | None, *, operator: bool) -> McpConfig:
        over_http = old.mcp_server_type if isinstance(old, HttpConfig) else "streamable_http"
        implied = "stdio" if self.command else over_http if self.server_url else None
        if not (kind := self.mcp_server_type or implied or (old and old.mcp_server_type)):
            raise Invalid("config needs a command or a server_url")
        own = (StdioConfig if kind == "stdio" else HttpConfig).model_fields
        if foreign := [name for name, value in self if value and name not in own]:
            raise Invalid(f"config.{foreign[0]} does not apply to a server of the type {kind}")
        if kind == "stdio":
            return self._stdio(old if isinstance(old, StdioConfig) else None, operator)
        return self._http(kind, old if isinstance(old, HttpConfig) else None, operator)

    def _stdio(self, old: StdioConfig | None, operator: bool) -> StdioConfig:
        if not (command := self.command or (old and old.command)):
            raise Invalid("a stdio server needs config.command")
        given = self.model_dump(include=set(StdioConfig.model_fields), exclude_none=True)
        if old and self.args == old.shown_args():
            given["args"] = old.args
        _check_unmasked("args", *given.get("args", ()))
        new = (old or StdioConfig(command=command)).model_copy(update=given)
        if new.network and new != old and not operator:
            raise Forbidden("only an operator's key may give a server the network, or change one that has it")
        return new

    def _http(self, kind: str, old: HttpConfig | None, operator: bool) -> HttpConfig:
        given = self.model_dump(include=set(HttpConfig.model_fields), exclude_none=True)
        given["mcp_server_type"] = kind
        if old and self.server_url in (None, old.shown_url()):
            given["server_url"] = old.server_url
        if not (url := given.get("server_url")):
            raise Invalid(f"a server of the type {kind} needs config.server_url")
        _check_unmasked("server_url", url)
        # One service's credentials are never sent to another.
        same_service = old and host_and_port(url) == host_and_port(old.server_url)
        new = (old if old and same_service else HttpConfig(server_url=url)).model_copy(update=given)
        host_and_port(new.server_url)
        if reserved := _TRANSPORT_HEADERS & {name.lower() for name in new.headers()}:
            raise Invalid(f"the header {min(reserved)} cannot be set")
        if old and new.oauth_issuer != old.oauth_issuer and self.oauth_client_secret is None:
            new = new.model_copy(update={"oauth_client_secret": None})
        _check_oauth(new)
        chosen = new != old or (operator and self.server_url)
        return new.model_copy(update={"by_operator": operator}) if chosen else new


def _check_oauth(config: HttpConfig) -> None:
    given = [name for name, value in config if value and name.startswith("oauth_")]
    if given and not config.may_use_oauth():
        raise Invalid(f"config.{given[0]} cannot go with an Authorization header, or a password in the URL")
    if config.oauth_client_secret and not config.oauth_client_id:
        raise Invalid("config.oauth_client_secret needs config.oauth_client_id")
    # Otherwise the server could choose who gets the client's secret.
    if config.oauth_client_id and not config.oauth_issuer:
        raise Invalid("config.oauth_client_id needs config.oauth_issuer, the URL of whoever issued it")
    if config.oauth_issuer:
        host_and_port(config.oauth_issuer)


def _check_unmasked(field: str, *texts: str) -> None:
    if any(MASK in text for text in texts):
        raise Invalid(f"config.{field} was changed but holds a masked token; write the token out")


class ServerUpdate(Body):
    server_name: GivenName | None = None
    config: ConfigBody | None = None


class NewServer(Body):
    server_name: GivenName
    config: ConfigBody


def server_json(server: McpServer, config: McpConfig) -> Json:
    """The server as JSON, with only the names of its variables and headers."""
    shown: Json = {"id": server.id, "server_name": server.name, "mcp_server_type": config.mcp_server_type}
    problems = {"error": server.error, "skipped_tools": server.skipped_tools}
    shown |= {name: value for name, value in problems.items() if value}
    if isinstance(config, StdioConfig):
        visible = {"command": config.command, "args": config.shown_args(), "network": config.network}
        return shown | visible | {"env": None, "secret_names": list(config.env)}
    return shown | {
        "server_url": config.shown_url(),
        "auth_header": config.auth_header,
        "auth_token": None,
        "custom_headers": None,
        "secret_names": list(config.headers()),
        **config.model_dump(
            include={"oauth_issuer", "oauth_client_id", "oauth_scopes"}, exclude_defaults=True
        ),
    }


def listed_tool_json(tool: ToolRecord) -> Json:
    """A tool as MCP lists it, with its id here."""
    name = tool.definition["remote_name"]
    return {"id": tool.id, "name": name, "description": tool.description, "inputSchema": tool.parameters}
