"""Signs a user in to an MCP server. The SDK runs OAuth, with our store and behind the address guard."""

import contextlib
from collections.abc import Iterator, Sequence
from urllib.parse import quote

import httpx2
from mcp.client import oauth

from souveraine.core.backend import Backend
from souveraine.domain.text import printable_line
from souveraine.errors import Invalid, Unavailable
from souveraine.runtime.addresses import check_url, host_and_port, is_allowed
from souveraine.store.agent import mcp_oauth
from souveraine.store.agent.mcp_config import HttpConfig, McpServer
from souveraine_consciousness.common.mcp_client.guarded_transport import GuardedTransport, RequestFailed

# The person starts with a key and ends in a browser, so no cookie ties the two. The secret `state` does.
_BROWSER_SESSION = "any"


class _Store:
    def __init__(self, backend: Backend, server_id: str) -> None:
        self._store = backend.store
        self._settings = backend.settings
        self._server_id = server_id

    async def get(self, key: oauth.StoreKey, /) -> str | None:
        return await self._store.read(mcp_oauth.get_value, self._settings, self._server_id, str(key))

    async def compare_and_set(
        self, key: oauth.StoreKey, expected: str | None, value: str | None, ttl: int | None, /
    ) -> bool:
        return await self._store.write(
            mcp_oauth.compare_and_set, self._settings, self._server_id, str(key), expected, value, ttl
        )


class Account:
    """A user's sign-in to one server, which all the user's agents use."""

    def __init__(
        self, backend: Backend, server: McpServer, config: HttpConfig, redirect_uri: str | None = None
    ) -> None:
        self._server = server
        self._allowed_hosts = config.allowed_hosts(backend.settings)
        client = None
        if config.oauth_client_id and config.oauth_issuer:
            client = oauth.RegisteredClient(
                issuer=config.oauth_issuer,
                client_id=config.oauth_client_id,
                client_secret=config.oauth_client_secret or None,
            )
        settings = oauth.ServerSettings(
            client=client,
            issuer=config.oauth_issuer or None,
            scopes=config.oauth_scopes or None,
            redirect_uri=redirect_uri,
            allow_insecure_http=is_allowed(*host_and_port(config.server_url), self._allowed_hosts),
        )
        self._app = oauth.OAuthApp(
            "Souveraine",
            store=_Store(backend, server.id),
            server_settings={config.server_url: settings},
            http_client_factory=lambda: httpx2.AsyncClient(
                transport=GuardedTransport(self._allowed_hosts),
                headers={"User-Agent": "Souveraine"},
                trust_env=False,
            ),
        )
        self.auth = self._app.auth(config.server_url, user_id=server.user_id)

    async def start_sign_in(self, scopes: Sequence[str]) -> oauth.AuthorizationRequest:
        with self._explained():
            issuer = (await self.auth.discover()).authorization_server
            # The browser visits the first, and a person should not sign in only to have the second refused.
            for url in filter(None, (issuer.authorization_endpoint, issuer.token_endpoint)):
                await check_url(url, self._allowed_hosts)
            started = await self.auth.start_authorization(
                session_id=_BROWSER_SESSION, additional_scopes=scopes
            )
            await check_url(started.url, self._allowed_hosts)
            return started

    async def finish_sign_in(self, callback_url: str) -> None:
        with self._explained():
            await self._app.finish_authorization(
                callback_url, user_id=self._server.user_id, session_id=_BROWSER_SESSION
            )

    async def revoke(self) -> bool:
        with self._explained():
            return await self.auth.delete_tokens()

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except oauth.OAuthError as error:
            problem = describe(error, self._server.id)
            raise Invalid(f"signing in to the MCP server {self._server.name} failed: {problem}") from None
        except Unavailable as error:
            raise Invalid(str(error)) from None


def describe(error: oauth.OAuthError, server_id: str) -> str:
    """The cause and its remedy. The SDK's own remedies are for programmers."""
    if isinstance(error, oauth.AuthorizationRequiredError):
        route = f"GET /v1/mcp-servers/connect/{server_id}"
        if error.challenge and error.challenge.insufficient_scope:
            scopes = quote(" ".join(error.challenge.scopes))
            return f"it wants more rights. Its owner can grant them through {route}?scope={scopes}"
        return f"it wants a sign-in (status 401). Its owner can sign in through {route}, or set an auth_token"
    if isinstance(error, oauth.PreRegistrationRequiredError):
        return (
            f"it needs a client to be registered. Do so with the redirect URI {error.redirect_uri}, "
            f"and set config.oauth_client_id, any oauth_client_secret, and oauth_issuer to {error.issuer}"
        )
    if error.reason == "insecure_server_url":
        return "OAuth needs https or a loopback address, both for the server's URL and for server.public_url"
    if isinstance(error.__cause__, RequestFailed):
        return str(error.__cause__)
    return printable_line(str(error), 500)
