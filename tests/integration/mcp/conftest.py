import asyncio
import contextlib
import json
import sys
import threading
import uuid
from pathlib import Path

import pytest
import uvicorn
from starlette.responses import RedirectResponse, Response, StreamingResponse

from souveraine_cli.common.addresses import free_port
from tests.support.keys import keyed_stack, new_key
from tests.support.waiting import wait_until

HERE = Path(__file__).parent


class Remote:
    """The notes server over HTTP, with some paths on which it behaves badly."""

    def __init__(self):
        from tests.integration.mcp.notes_server import server

        self._app = server.streamable_http_app()
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.headers = []
        self.redirect_to = None

    async def __call__(self, scope, receive, send):
        async def endless():
            while True:
                yield b" " * 65536
                await asyncio.sleep(0)

        if scope["type"] == "http":
            self.headers.append({name.decode(): value.decode() for name, value in scope["headers"]})
        odd = {
            "/moved": RedirectResponse(self.redirect_to or "/mcp", 307),
            "/endless": StreamingResponse(endless(), media_type="application/json"),
            "/zipped": Response(b"", headers={"Content-Encoding": "gzip"}),
            "/locked": Response(status_code=401),
        }
        await odd.get(scope.get("path"), self._app)(scope, receive, send)

    @contextlib.contextmanager
    def running(self):
        config = uvicorn.Config(self, port=self.port, log_config=None, timeout_graceful_shutdown=1)
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, daemon=True)
        thread.start()
        wait_until(lambda: server.started)
        yield self
        server.should_exit = True
        thread.join(10)


@pytest.fixture(scope="package")
def remote():
    """At an address that the operator has allowed."""
    with Remote().running() as remote:
        yield remote


@pytest.fixture(scope="package")
def private():
    """At an address that the operator has not allowed."""
    with Remote().running() as remote:
        yield remote


@pytest.fixture(scope="package")
def stack(tmp_path_factory, model_server, remote):
    python = {sys.prefix, sys.base_prefix, str(Path(sys.base_prefix).resolve())}
    with keyed_stack(
        tmp_path_factory.mktemp("mcp") / "data",
        model_server,
        SOUVERAINE_TOOLS__READABLE_FOLDERS=json.dumps([str(HERE), *python]),
        SOUVERAINE_NETWORK__ALLOWED_HOSTS=json.dumps([f"127.0.0.1:{remote.port}"]),
    ) as stack:
        yield stack


@pytest.fixture
def user():
    return f"user {uuid.uuid4()}"


@pytest.fixture
def letta(stack, user):
    return stack.letta(new_key(stack, user))


@pytest.fixture
def operator(stack, user):
    """The same user, with an operator's key."""
    return stack.letta(new_key(stack, user, operator=True))


@pytest.fixture
def stdio():
    return {"mcp_server_type": "stdio", "command": sys.executable, "args": [str(HERE / "notes_server.py")]}
