"""Ports and URLs on this machine."""

import contextlib
import http.client
import random
import socket

from souveraine.errors import Unavailable
from souveraine.settings.server import ServerSettings

LOOPBACK = "127.0.0.1"
_handed_out: set[int] = set()


def require_free(host: str, port: int) -> None:
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        reason = str(error.strerror).partition(" (")[0]
        raise Unavailable(f"cannot listen on {host}:{port}: {reason}; change --host or --port") from error


def free_port() -> int:
    """Picks a port below the ephemeral range, so no outgoing connection takes it during a restart."""
    for port in random.SystemRandom().sample(range(10_000, 32_000), 100):
        if port not in _handed_out:
            with contextlib.suppress(Unavailable):
                require_free(LOOPBACK, port)
                _handed_out.add(port)
                return port
    raise Unavailable(f"cannot find a free port on {LOOPBACK}")


def listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


def _own_address(server: ServerSettings) -> str:
    host = {"0.0.0.0": LOOPBACK, "::": "::1"}.get(server.host, server.host)
    return f"[{host}]:{server.port}" if ":" in host else f"{host}:{server.port}"


def gateway_url(server: ServerSettings) -> str:
    return f"http://{_own_address(server)}"


def healthy(server: ServerSettings) -> bool:
    return health_status(server, timeout=2) == 200


def health_status(server: ServerSettings, timeout: float) -> int | None:
    try:
        with contextlib.closing(http.client.HTTPConnection(_own_address(server), timeout=timeout)) as link:
            link.request("GET", "/v1/health/")
            return link.getresponse().status
    except (OSError, http.client.HTTPException):
        return None
