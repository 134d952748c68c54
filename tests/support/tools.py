import contextlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import psutil

from tests.support.chat import spoken
from tests.support.model import Call, Say

TOOL_NAMES = ["read_file", "write_file", "edit_file", "glob", "grep", "bash", "fetch_webpage", "web_search"]


class ToolAgent:
    """An agent with the tools, whose model makes whichever call the test names."""

    def __init__(self, stack, script, **options):
        self.letta, self.script = stack.letta(), script
        self.agent = self.letta.agents.create(model=script.handle, **{"tools": TOOL_NAMES} | options)
        self.root = stack.data_dir / "workspaces" / self.agent.id

    def call(self, tool, /, **arguments):
        """What the model was told. The turn must go on to its end."""
        self.script.then(Call(tool, arguments), Say("Done."))
        messages = self.letta.agents.messages.create(self.agent.id, input="Go").messages
        assert spoken(messages) == "Done."
        (result,) = [message for message in messages if message.message_type == "tool_return_message"]
        assert (result.status == "error") == result.tool_return.startswith("Error: ")
        return result.tool_return

    def begin(self):
        """Starts a turn that goes on by itself, and gives its run's id."""
        with self.letta.agents.messages.create(
            self.agent.id, input="Go", streaming=True, background=True
        ) as stream:
            return next(stream).run_id

    def bash(self, command):
        return self.call("bash", command=command)

    def place(self, path, content):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_bytes(content if isinstance(content, bytes) else content.encode())


class _Pages(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.seen.append((self.headers["Host"], self.path))
        page = self.server.pages.get(self.path.partition("?")[0], (404, {}, b""))
        status, headers, body = page() if callable(page) else page
        with contextlib.suppress(OSError):
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def site():
    """A loopback server. `pages` maps a path to (status, headers, body), or to a function that gives them."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Pages) as server:
        server.pages, server.seen, server.port = {}, [], server.server_address[1]
        server.url = f"http://127.0.0.1:{server.port}"
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def sleepers(parent_pid):
    """The `sleep` processes under one of the test's processes."""
    found = []
    for process in psutil.Process(parent_pid).children(recursive=True):
        with contextlib.suppress(psutil.NoSuchProcess):
            found += [process] if process.name() == "sleep" else []
    return found
