"""An HTTP client for an address that a user chose. It connects only where the address guard allows."""

from collections.abc import Collection

import httpx

from souveraine.errors import SouveraineError
from souveraine.runtime.addresses import Resolver, check_url, system_resolver


class GuardedTransport(httpx.AsyncHTTPTransport):
    """Checks every request, since a name may lead elsewhere than it did when it was stored."""

    def __init__(self, allowed_hosts: Collection[str], resolve: Resolver = system_resolver) -> None:
        super().__init__()
        self._allowed_hosts = allowed_hosts
        self._resolve = resolve

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        origin = f"{request.url.scheme}://{request.url.netloc.decode()}"
        try:
            to = await check_url(origin, self._allowed_hosts, resolve=self._resolve)
        except SouveraineError as error:
            raise httpx.ConnectError(str(error)) from None
        response = await self._send_pinned(request, to.host, to.addresses)
        # Compression would defeat the limits on an answer's size.
        if response.headers.get("content-encoding", "identity").lower() != "identity":
            await response.aclose()
            raise httpx.ConnectError(f"{to.host} sent a compressed answer, which was not asked for")
        return response

    async def _send_pinned(
        self, request: httpx.Request, host: str, addresses: Collection[str]
    ) -> httpx.Response:
        """Connects to a checked address. The name still goes in `Host`, and the certificate must match it."""
        reason = ""
        for address in addresses:
            pinned = httpx.Request(
                request.method,
                request.url.copy_with(host=address),
                headers=request.headers,
                stream=request.stream,
                extensions={**request.extensions, "sni_hostname": host},
            )
            try:
                return await super().handle_async_request(pinned)
            except (httpx.ConnectError, httpx.ConnectTimeout) as error:
                reason = str(error) or "no answer"
        raise httpx.ConnectError(f"cannot connect to {host}: {reason}")


def guarded_client(allowed_hosts: Collection[str], resolve: Resolver = system_resolver) -> httpx.AsyncClient:
    """It uses no proxy, which would look the name up again."""
    return httpx.AsyncClient(
        transport=GuardedTransport(allowed_hosts, resolve),
        headers={"User-Agent": "Souveraine", "Accept-Encoding": "identity"},
        trust_env=False,
    )
