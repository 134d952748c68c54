"""An agent's outbox as its owner uses it, and a program that receives callbacks."""

import contextlib
import json
import threading
import time
import uuid
from collections import deque
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.waiting import wait_until


class Outbox:
    def __init__(self, stack, agent_id):
        self.stack, self.agent_id = stack, agent_id
        self.http, self.path = stack.operator(), f"/v1/agents/{agent_id}"

    def add_channel(self, **body):
        return self.http.post(f"{self.path}/channels", json=body).raise_for_status().json()

    def pair(self, telegram):
        """Returns the channel, and the person, who has read the greeting."""
        channel = self.add_channel(kind="telegram", token=telegram.token, api_url=telegram.url)
        person = telegram.person()
        person.say(f"/start {channel['pairing_code']}")
        person.wait_for()
        self.wait_until_empty()
        return channel, person

    def set_quiet(self, channel, quiet=True):
        """Quiet hours around the present, which the agent must have in UTC."""
        now, hour = datetime.now(UTC), timedelta(hours=1)
        body = {"quiet_hours": f"{now - hour:%H:%M}-{now + hour:%H:%M}" if quiet else None}
        self.http.patch(f"{self.path}/channels/{channel['id']}", json=body).raise_for_status()

    def fire(self, prompt, at=None, **fields):
        """Writes the file of a schedule, which is due at once unless `at` says."""
        due = datetime.fromtimestamp(at or time.time(), UTC).isoformat()
        head = {"description": "A schedule", "kind": "once", "schedule": due} | fields
        lines = "".join(f"{key}: {json.dumps(value)}\n" for key, value in head.items())
        path = f"{self.path}/memory/files/schedules/{uuid.uuid4().hex}.md"
        self.http.put(path, json={"content": f"---\n{lines}---\n{prompt}\n"}).raise_for_status()

    def rows(self, **query):
        """Oldest first."""
        params = {"order": "asc", "limit": 1000} | query
        return self.http.get(f"{self.path}/deliveries", params=params).raise_for_status().json()

    def wait_for(self, **wanted):
        """The first row with these values."""
        return wait_until(lambda: next((row for row in self.rows() if wanted.items() <= row.items()), None))

    def wait_until_empty(self):
        wait_until(lambda: not self.rows(status="pending"))

    def retry(self, row):
        return self.http.post(f"{self.path}/deliveries/{row['id']}/retry")

    def drop(self, row):
        return self.http.delete(f"{self.path}/deliveries/{row['id']}")


@dataclass
class Post:
    path: str
    headers: dict
    body: bytes
    at: float = field(default_factory=time.time)


class Receiver(ThreadingHTTPServer):
    """It answers with what is in `answers`, each a status and headers or a function, and then with 200."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.address = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.address}/done"
        self.posts, self.answers = [], deque()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.posts.append(Post(self.path, dict(self.headers), body))
        answer = self.server.answers.popleft() if self.server.answers else (200, {})
        status, headers = answer() if callable(answer) else answer
        with contextlib.suppress(OSError):
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()

    do_GET = do_POST

    def log_message(self, *_):
        pass
