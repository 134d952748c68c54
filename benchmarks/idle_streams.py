"""What 1,000 idle event streams cost the gateway.

Run from the checkout: .venv/bin/python -m benchmarks.idle_streams
"""

import contextlib
import resource
import socket
import tempfile
import time
from pathlib import Path

from benchmarks.support.instant_model import instant_model
from benchmarks.support.usage import cpu_seconds
from tests.support.stack import Stack

STREAMS, AGENTS, SECONDS = 1000, 50, 30


def open_stream(stack, agent_id):
    client = socket.create_connection(("127.0.0.1", stack.port), timeout=60)
    client.sendall(f"GET /v1/agents/{agent_id}/events HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
    assert client.recv(4096).startswith(b"HTTP/1.1 200")
    return client


def main():
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 8192), most_files))
    with tempfile.TemporaryDirectory() as folder, instant_model() as model, contextlib.ExitStack() as held:
        env = {"SOUVERAINE_BIFROST__BASE_URL": model.url, "SOUVERAINE_BIFROST__DEFAULT_MODEL": model.name}
        env["SOUVERAINE_MEMFS__EMBEDDING"] = "none"
        stack = held.enter_context(Stack(Path(folder) / "data", env))
        letta = stack.letta()
        agents = [letta.agents.create().id for _ in range(AGENTS)]
        for number in range(STREAMS):
            held.enter_context(open_stream(stack, agents[number % AGENTS]))
        time.sleep(3)
        before = cpu_seconds(stack)["gateway"]
        time.sleep(SECONDS)
        share = (cpu_seconds(stack)["gateway"] - before) / SECONDS
        print(f"{STREAMS} idle streams on {AGENTS} agents: the gateway uses {share:.1%} of a core")


if __name__ == "__main__":
    main()
