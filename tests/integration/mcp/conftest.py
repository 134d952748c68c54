import asyncio
import contextlib
import json
import shutil
import sys
import threading
import uuid
from pathlib import Path

import pytest
import uvicorn
from starlette.responses import JSONResponse, RedirectResponse, Response, StreamingResponse

from souveraine_cli.common.addresses import free_port
from tests.support.keys import keyed_stack, new_key
from tests.support.waiting import wait_until

HERE = Path(__file__).parent


class Remote:
    """The notes server over HTTP, with some paths on which it behaves badly."""

    def __init__(self):
        from tests.integration.mcp.notes_server import server

        self._app = server.streamable_http_app()
        self._sse = server.sse_app()
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.headers = []
        self.called = []
        """The agent of each call of a tool that was let through."""
        self.forgotten = {}
        """By session id, the status with which it is refused."""
        self.redirect_to = None

    async def __call__(self, scope, receive, send):
        async def endless():
            while True:
                yield b" " * 65536
                await asyncio.sleep(0)

        async def receive_and_note():
            message = await receive()
            if b'"tools/call"' in message.get("body", b""):
                self.called.append(headers.get("x-agent-id"))
            return message

        headers = {name.decode(): value.decode() for name, value in scope.get("headers", ())}
        self.headers += [headers] if headers else []
        if status := self.forgotten.get(headers.get("mcp-session-id")):
            return await Response(status_code=status)(scope, receive, send)
        if scope.get("path") == "/newest":
            # Only the protocol without a handshake names its method in a header.
            unsupported = {"jsonrpc": "2.0", "id": 1, "error": {"code": -32601, "message": "no handshake"}}
            app = self._app if "mcp-method" in headers else JSONResponse(unsupported, 400)
            return await app(scope | {"path": "/mcp"}, receive, send)
        odd = {
            "/moved": RedirectResponse(self.redirect_to or "/mcp", 307),
            "/endless": StreamingResponse(endless(), media_type="application/json"),
            "/zipped": Response(b"", headers={"Content-Encoding": "gzip"}),
            "/other": JSONResponse({"status": "ok"}),
            "/locked": Response(status_code=401),
            "/broken": JSONResponse(
                {"jsonrpc": "2.0", "id": 1, "error": {"code": 1, "message": "no ink"}}, 500
            ),
            "/sse": self._sse,
            "/messages/": self._sse,
        }
        return await odd.get(scope.get("path"), self._app)(scope, receive_and_note, send)


@contextlib.contextmanager
def running(app):
    server = uvicorn.Server(uvicorn.Config(app, port=app.port, log_config=None, timeout_graceful_shutdown=1))
    thread = threading.Thread(target=server.run, daemon=True)
    thread.start()
    wait_until(lambda: server.started)
    yield app
    server.should_exit = True
    thread.join(10)


@pytest.fixture(scope="package")
def remote():
    """At an address that the operator has allowed."""
    with running(Remote()) as remote:
        yield remote


@pytest.fixture(scope="package")
def private():
    """At an address that the operator has not allowed."""
    with running(Remote()) as remote:
        yield remote


@pytest.fixture(scope="package")
def protected():
    from tests.integration.mcp.oauth_server import Protected

    with running(Protected(free_port())) as protected:
        yield protected


@pytest.fixture(scope="package")
def npm_folder(tmp_path_factory):
    """Sandboxes can read it."""
    folder = tmp_path_factory.mktemp("npm")
    folder.chmod(0o755)
    return folder


@pytest.fixture(scope="package")
def stack(tmp_path_factory, model_server, remote, protected, npm_folder):
    node = [str(Path(found).resolve().parents[1])] if (found := shutil.which("node")) else []
    python = {sys.prefix, sys.base_prefix, str(Path(sys.base_prefix).resolve())}
    with keyed_stack(
        tmp_path_factory.mktemp("mcp") / "data",
        model_server,
        SOUVERAINE_TOOLS__READABLE_FOLDERS=json.dumps([str(HERE), str(npm_folder), *python, *node]),
        SOUVERAINE_NETWORK__ALLOWED_HOSTS=json.dumps(
            [f"127.0.0.1:{one.port}" for one in (remote, protected)]
        ),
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


@pytest.fixture
def plain():
    """Its last argument tells its processes from those of other tests."""
    return {"command": sys.executable, "args": ["-S", str(HERE / "plain_server.py"), uuid.uuid4().hex[:8]]}
