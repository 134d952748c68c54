"""The scripted model: an OpenAI-compatible server on loopback whose replies the tests write.

Tests share one server, and each takes a model name of its own:

    script = server.script(window=4096).then(Call("memory", {"command": "ls"}), Say("Done."))
    agent = client.agents.create(model=script.handle)
"""

import contextlib
import json
import socket
import sys
import threading
import uuid
from collections import deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.model_requests import Request, refusal, smallest
from tests.support.model_steps import HANG_UP, BreakOff, Call, Calls, Fail, Gate, Json, Raw, Say, chunk

__all__ = [
    "BreakOff",
    "Call",
    "Calls",
    "Fail",
    "Gate",
    "Json",
    "ModelServer",
    "Raw",
    "Say",
    "Script",
    "chunk",
]


class Script:
    """One model. Wherever a step is expected, a function from the request to a step will do."""

    def __init__(self, name, window, native_tools):
        self.name = self.handle = name
        self.window = window
        self.listing = {"context_length": window}
        """What the model list says beside the id."""
        self.native_tools = native_tools
        self.fallback = Say("OK.")
        self.requests = []
        """Ordinary chat requests, refused ones too."""
        self.refused = []
        """Why each refused prompt was refused."""
        self._steps = deque()
        self._schema_steps = {}
        self._schema_requests = []
        self._lock = threading.Lock()

    def then(self, *steps):
        self._steps.extend(steps)
        return self

    def on_schema(self, name, *steps):
        """Answers requests for the named JSON schema in order; the last step repeats."""
        self._schema_steps[name] = deque(steps)
        return self

    def schema_requests(self, name=None):
        return [request for request in self._schema_requests if name in (None, request.schema_name)]

    def answer(self, request):
        if request.tools and not self.native_tools:
            return Fail(400, {"error": {"message": f"{self.name} does not support tools"}})
        with self._lock:
            step = self._next_step(request)
        while callable(step):
            step = step(request)
        return step

    def _for_proof(self, request):
        """Passes the checks of `init` and `doctor`, unless the test has given another fallback."""
        if self.fallback != Say("OK.") or "get_door_code" not in request.text:
            return None
        return (
            Say(request.last) if "The code is" in request.last else Call("get_door_code", {"door": "front"})
        )

    def _next_step(self, request):
        structured = request.schema_name and not request.tools_as_json
        (self._schema_requests if structured else self.requests).append(request)
        if error := refusal(request, self.window):
            self.refused.append(error["message"])
            return Fail(400, {"error": error})
        if not structured:
            return self._steps.popleft() if self._steps else self._for_proof(request) or self.fallback
        if steps := self._schema_steps.get(request.schema_name):
            return steps.popleft() if len(steps) > 1 else steps[0]
        return Json(smallest(request.schema))


class ModelServer:
    def __init__(self, port=0, host="127.0.0.1", handler=None):
        self.scripts = {}
        self.pages = {}
        """Further paths to answer a GET on, such as a provider's native ones: JSON or a Fail."""
        self.paths = []
        """The path of every request."""
        self.connections = []
        self.default = self.script(name="scripted")
        self._host, self._port = host, port
        self._handler = handler or Handler

    @property
    def url(self):
        return f"http://{self._host}:{self._port}/v1"

    def script(self, window=32768, name=None, native_tools=True):
        script = Script(name or f"scripted-{uuid.uuid4().hex[:8]}", window, native_tools)
        self.scripts[script.name] = script
        return script

    def start(self):
        self._http = _Server((self._host, self._port), self._handler)
        self._http.model = self
        self._port = self._http.server_address[1]
        threading.Thread(target=self._http.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def stop(self):
        self._http.shutdown()
        self._http.server_close()
        self.drop_connections()

    def drop_connections(self):
        for connection in list(self.connections):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def setup(self):
        super().setup()
        self.model = self.server.model
        self.model.connections.append(self.connection)

    def log_message(self, *_):
        pass

    def do_GET(self):
        self.model.paths.append(self.path)
        page = self.model.pages.get(self.path, Fail(404, "404 page not found"))
        if self.path == "/v1/models" and self.path not in self.model.pages:
            scripts = list(self.model.scripts.values())
            page = {
                "object": "list",
                "data": [{"id": s.name, "object": "model", **s.listing} for s in scripts],
            }
        if isinstance(page, Gate):
            page.hold(self._client_left)
            self.close_connection = True
        elif isinstance(page, Fail):
            self._send(page.status, page.body, page.headers)
        else:
            self._send(200, page, {})

    def do_POST(self):
        self.model.paths.append(self.path)
        request = Request(json.loads(self.rfile.read(int(self.headers["Content-Length"]))), self.headers)
        if self.path != "/v1/chat/completions":
            step = Fail(404, "404 page not found")
        elif script := self.model.scripts.get(request["model"]):
            step = script.answer(request)
        else:
            step = Fail(404, {"error": {"message": f"model '{request['model']}' not found"}})
        if isinstance(step, Fail):
            self._send(step.status, step.body, step.headers)
        else:
            self._stream(step.events(request), getattr(step, "content_type", "text/event-stream"))

    def _send(self, status, body, headers):
        plain = isinstance(body, str)
        payload = (body if plain else json.dumps(body)).encode()
        self.send_response(status)
        kind = "text/plain" if plain else "application/json"
        for name, value in {"Content-Type": kind, "Content-Length": len(payload), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(payload)

    def _stream(self, events, content_type):
        self.send_response(200)
        self.send_header("Content-Type", content_type)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for event in events:
            if event is HANG_UP or (isinstance(event, Gate) and not event.hold(self._client_left)):
                self.close_connection = True
                return
            if not isinstance(event, Gate):
                text = f"data: {json.dumps(event)}\n\n" if isinstance(event, dict) else event
                payload = text.encode() if isinstance(text, str) else text
                self.wfile.write(b"%x\r\n%b\r\n" % (len(payload), payload))
        self.wfile.write(b"0\r\n\r\n")

    def _client_left(self):
        try:
            return not self.connection.recv(1, socket.MSG_PEEK | socket.MSG_DONTWAIT)
        except BlockingIOError:
            return False
        except OSError:
            return True
