"""An MCP server behind the SDK's own authorization server, where the person agrees to everything."""

import secrets
import time

from mcp.server import MCPServer
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.provider import AccessToken, AuthorizationCode, RefreshToken, construct_redirect_uri
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions, RevocationOptions
from mcp.shared.auth import OAuthToken
from starlette.responses import JSONResponse


class Provider:
    """A refresh token works once."""

    def __init__(self):
        self.clients, self.codes, self.access, self.refresh = {}, {}, {}, {}

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client_info):
        self.clients[client_info.client_id] = client_info

    async def authorize(self, client, params):
        code = secrets.token_hex()
        given = params.model_dump(exclude={"state"}) | {"scopes": params.scopes or []}
        self.codes[code] = AuthorizationCode(
            code=code, client_id=client.client_id, expires_at=time.time() + 600, **given
        )
        return construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state)

    async def load_authorization_code(self, client, authorization_code):
        return self.codes.get(authorization_code)

    async def exchange_authorization_code(self, client, authorization_code):
        return self._issue(self.codes.pop(authorization_code.code))

    async def load_refresh_token(self, client, refresh_token):
        return self.refresh.get(refresh_token)

    async def exchange_refresh_token(self, client, refresh_token, scopes):
        return self._issue(self.refresh.pop(refresh_token.token))

    async def load_access_token(self, token):
        return self.access.get(token)

    async def revoke_token(self, token):
        for tokens in (self.access, self.refresh):
            tokens.pop(token.token, None)

    def _issue(self, grant):
        access, refresh = f"canary-{secrets.token_hex()}", f"canary-{secrets.token_hex()}"
        granted = grant.model_dump(include={"client_id", "scopes", "resource"})
        self.access[access] = AccessToken(token=access, **granted)
        self.refresh[refresh] = RefreshToken(token=refresh, **granted)
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=3600)


class Protected:
    def __init__(self, port):
        self.port, self.url = port, f"http://127.0.0.1:{port}"
        self.provider = Provider()
        self.wants_scope = None
        self.documents = {}
        """By path, JSON to serve in place of the SDK's."""
        settings = AuthSettings(
            issuer_url=self.url,
            resource_server_url=f"{self.url}/mcp",
            validate_token_resource=True,
            required_scopes=["notes"],
            client_registration_options=ClientRegistrationOptions(enabled=True),
            revocation_options=RevocationOptions(enabled=True),
        )
        server = MCPServer("protected", auth_server_provider=self.provider, auth=settings)

        @server.tool()
        def whoami() -> str:
            token = get_access_token()
            return f"{token.client_id} with {token.token}"

        self._app = server.streamable_http_app()

    async def __call__(self, scope, receive, send):
        if self.wants_scope and scope.get("path") == "/mcp":
            challenge = f'Bearer error="insufficient_scope", scope="{self.wants_scope}"'
            return await JSONResponse({}, 403, {"WWW-Authenticate": challenge})(scope, receive, send)
        document = self.documents.get(scope.get("path"))
        return await (JSONResponse(document) if document else self._app)(scope, receive, send)
