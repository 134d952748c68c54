"""What the limits add to a request, and what an MCP call costs beside its server's own work.

Run from the project's root: python -m benchmarks.request_overhead
"""

import statistics
import tempfile
import time
import timeit
from pathlib import Path

from souveraine_gateway.http.limits import RateLimiter
from souveraine_gateway.http.open_streams import stays_open
from tests.support.keys import keyed_stack
from tests.support.model import ModelServer
from tests.support.route_samples import quick_mcp_server

CALLS = 30


def limits():
    rate = RateLimiter(1e9, 10, "")

    def one_request():
        rate.spend("key", time.monotonic())
        stays_open("GET", "/v1/agents")

    seconds = min(timeit.repeat(one_request, number=1000, repeat=50)) / 1000
    print(f"the request limits: {seconds * 1e6:.1f} µs a request")


def mcp_calls(stack):
    http, seconds = stack.operator(), []
    server = http.post(
        "/v1/mcp-servers", json={"server_name": "sed", "config": quick_mcp_server("Hi")}
    ).json()
    for _ in range(CALLS):
        start = time.perf_counter()
        ran = http.post(f"/v1/mcp-servers/{server['id']}/tools/echo/run").json()
        seconds.append(time.perf_counter() - start)
        assert ran["func_return"] == "Hi", ran
    print(
        f"a stdio MCP call: least {min(seconds) * 1e3:.0f} ms, median {statistics.median(seconds) * 1e3:.0f}"
    )


if __name__ == "__main__":
    limits()
    with (
        tempfile.TemporaryDirectory() as folder,
        ModelServer() as models,
        keyed_stack(Path(folder, "data"), models) as stack,
    ):
        mcp_calls(stack)
