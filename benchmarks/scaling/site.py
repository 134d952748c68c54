"""One user's side of a server: fills it with data, and measures what requests cost its processes."""

import contextlib
import tempfile
import time
from pathlib import Path

import psutil

from benchmarks.growth import settle
from souveraine.store import open_store
from souveraine.store.account import users
from tests.support.exports import as_bytes
from tests.support.git import Clone, url_of
from tests.support.sockets import Socket

PAGE = 20
REPEATS = 7
_POLL_SECONDS = 0.25


class Site:
    def __init__(self, stack, store, user):
        self.stack, self.store, self.user = stack, store, user
        self.key = store.write_now(users.create_key, user, operator=True)
        self.user_id = store.write_now(users.ensure_user, user)
        self.http = stack.http(self.key, timeout=600)
        self.model_url = stack.env["SOUVERAINE_BIFROST__BASE_URL"]
        self._processes = stack.processes()

    @classmethod
    @contextlib.contextmanager
    def of_new_user(cls, stack, user):
        with open_store(stack.settings()) as store, (site := cls(stack, store, user)).http:
            yield site

    def post(self, path, body=None, **options):
        return self.request("POST", path, json=body, **options).json()

    def request(self, method, path, **options):
        answer = self.http.request(method, path, **options)
        assert answer.is_success, f"{method} {path}: {answer.text}"
        return answer

    def new_agent(self, **fields):
        """Its id, and the start of its routes."""
        agent_id = self.post("/v1/agents", fields)["id"]
        return agent_id, f"/v1/agents/{agent_id}"

    @contextlib.contextmanager
    def clone(self, agent_id):
        with tempfile.TemporaryDirectory() as folder:
            yield Clone.of(url_of(self.stack, agent_id, self.key), Path(folder, "memory"))

    def push(self, agent_id, files):
        with self.clone(agent_id) as clone:
            clone.commit(files)
            clone.git("push")
        self.wait_until_indexed(agent_id)

    def bring(self, agent_id, export):
        """Imports another assistant's export, given as the bytes of a file or as its JSON."""
        path = f"/v1/agents/{agent_id}/imports"
        job = self.post(path, content=as_bytes(export))
        self.wait_until(f"{path}/{job['id']}", lambda job: job["status"] == "done")
        self.wait_until_indexed(agent_id)

    def wait_until(self, path, is_done):
        """Seldom, since each question costs the server some CPU."""
        deadline = time.monotonic() + 900
        while not is_done(self.request("GET", path).json()):
            assert time.monotonic() < deadline, f"{path} never got there"
            time.sleep(_POLL_SECONDS)

    def wait_until_indexed(self, agent_id):
        self.wait_until(f"/v1/agents/{agent_id}/index", lambda state: not state["pending"])

    def settle(self):
        settle(self.stack)

    # Each of the following gives milliseconds of CPU.

    def once(self, work, *arguments, **options):
        before = self._cpu_seconds()
        work(*arguments, **options)
        return 1000 * (self._cpu_seconds() - before)

    def usual(self, work, *arguments, **options):
        """The least, since the processes' chores add to some."""
        return min(self.once(work, *arguments, **options) for _ in range(REPEATS))

    def get(self, path, /, **query):
        return self.usual(self.request, "GET", path, params=query)

    def page(self, path, /, **query):
        return self.get(path, limit=PAGE, **query)

    def listed(self, path):
        """The whole list."""
        assert self.request("GET", path).json(), f"{path} is empty"
        return self.get(path, limit=1000)

    def search(self, path, **body):
        assert self.post(path, body), f"{path} found nothing"
        return self.usual(self.post, path, body)

    def tool(self, agent, name, expected, **arguments):
        path, body = f"{agent}/tools/{name}/run", {"args": arguments}
        assert expected in str(result := self.post(path, body)), result
        return self.usual(self.post, path, body)

    def command(self, kind, **fields):
        with Socket(self.stack.url, self.key) as socket:
            return self.usual(socket.do, kind, **fields)

    def all_files(self, agent_id):
        with Socket(self.stack.url, self.key) as socket:

            def read():
                socket.send("list_memory", request_id="all", agent_id=agent_id)
                socket.take("list_memory_response", done=True)

            return self.once(read)

    def _cpu_seconds(self):
        """With children that have ended. A process's own clock is finer than the ticks that psutil reads."""
        total = 0
        for process in self._processes:
            with contextlib.suppress(psutil.NoSuchProcess, OSError):
                total += time.clock_gettime(~process.pid << 3 | 2) + sum(process.cpu_times()[2:4])
        return total
