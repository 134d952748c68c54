"""An HTTP transport that connects only to addresses that pass the address guard."""

from collections.abc import Collection

import httpx2
from mcp.shared._per_request_error import PerRequestError

from souveraine.errors import SouveraineError, network_fault
from souveraine.runtime.addresses import Resolver, check_url, system_resolver

# Sooner than servers close an idle connection, which would fail a call that cannot be repeated.
_LIMITS = httpx2.Limits(max_connections=None, keepalive_expiry=2)


class RequestFailed(PerRequestError, httpx2.TransportError):
    """Fails one request and leaves its session open. The text holds no URL."""

    def __init__(self, problem: str, status: int | None = None) -> None:
        super().__init__(problem)
        self.status = status


class NotSent(RequestFailed):
    """The request did not reach the server."""


class GuardedTransport(httpx2.AsyncHTTPTransport):
    def __init__(self, allowed_hosts: Collection[str], resolve: Resolver = system_resolver) -> None:
        super().__init__(limits=_LIMITS)
        self._allowed_hosts = allowed_hosts
        self._resolve = resolve

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        """Connects to a checked address. The name still goes in `Host`, and the certificate must match it."""
        try:
            to = await check_url(str(request.url), self._allowed_hosts, resolve=self._resolve)
        except SouveraineError as error:
            raise NotSent(str(error)) from None
        reason = ""
        for address in to.addresses:
            pinned = httpx2.Request(
                request.method,
                request.url.copy_with(host=address),
                headers=request.headers,
                stream=request.stream,
                extensions={**request.extensions, "sni_hostname": to.host},
            )
            try:
                return await super().handle_async_request(pinned)
            except (httpx2.ConnectError, httpx2.ConnectTimeout) as error:
                reason = str(error) or "no answer"
            except httpx2.TransportError as error:
                raise RequestFailed(f"the connection broke ({network_fault(error)})") from None
        raise NotSent(f"cannot connect to {to.host}: {reason}")
