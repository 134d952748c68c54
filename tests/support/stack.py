"""The real `souveraine up`, on a free port, for tests and benchmarks."""

import contextlib
import os
import subprocess
import sys
from pathlib import Path

import httpx
import psutil

from souveraine.settings import load_settings
from souveraine_cli.common.addresses import free_port
from souveraine_cli.installation.run_state import is_running, read_processes
from souveraine_cli.supervisor.process_group import ProcessGroup
from tests.support.stores import chosen_store, database_for, run_sql
from tests.support.waiting import wait_until

SOUVERAINE = [sys.executable, "-m", "souveraine_cli"]
REQUEST_SECONDS = 60
STORE_URL = "SOUVERAINE_STORE__URL"


def clean_environment():
    """This process's environment without the developer's own Souveraine settings."""
    return {name: value for name, value in os.environ.items() if not name.startswith("SOUVERAINE_")}


def scripted_settings(model_server):
    """The variables of a stack whose only model is the scripted one."""
    return {
        "SOUVERAINE_BIFROST__BASE_URL": model_server.url,
        "SOUVERAINE_BIFROST__DEFAULT_MODEL": "scripted",
        "SOUVERAINE_MEMFS__EMBEDDING": "none",
    }


def has_ended(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class Stack:
    """`env` holds variables by their full names. It may be changed between `stop()` and `start()`.

    `store` is "sqlite" or "postgresql", for a stack that must not follow SOUVERAINE_TEST_STORE.
    """

    def __init__(self, data_dir, env=None, store=None):
        self.data_dir = Path(data_dir)
        self.env = dict(env or {})
        if STORE_URL not in self.env and (store or chosen_store()) == "postgresql":
            self.env[STORE_URL] = database_for(self.data_dir)
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.process = None
        self.log_path = self.data_dir.with_name(f"{self.data_dir.name}.log")
        self._extras = []
        self._group = None
        self._clients = contextlib.ExitStack()

    def start(self, wait=True, timeout=120):
        self.process = self._spawn("up", "--port", self.port)
        if wait:
            self.wait_healthy(timeout)
        return self

    def serve(self, name, port=None, timeout=60):
        """An extra process of one service, as a Popen. A gateway is waited for, and has a `.url`."""
        if name == "gateway":
            port = port or free_port()
        process = self._spawn("serve", name, *(["--port", port] if port else []))
        self._extras.append(process)
        if name == "gateway":
            process.url = f"http://127.0.0.1:{port}"
            self._wait_for(process, process.url, timeout)
        return process

    def has_extra_processes(self):
        return any(process.poll() is None for process in self._extras)

    def wait_healthy(self, timeout=120):
        self._wait_for(self.process, self.url, timeout)

    def stop(self):
        """SIGTERM to the extra processes and then to `up`, whose exit code it returns."""
        try:
            for process in filter(None, [*self._extras, self.process]):
                process.terminate()
                process.wait(40)
        finally:
            self._extras.clear()
            if self._group:
                self._group.close()
                self._group = None
        return self.process and self.process.returncode

    def close(self):
        self._clients.close()
        self.stop()

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.close()
            raise

    def __exit__(self, *_):
        self.close()

    def pids(self):
        """By name, as `souveraine status` lists them."""
        return read_processes(self.data_dir)

    def processes(self):
        """The supervisor and everything under it."""
        supervisor = psutil.Process(self.process.pid)
        return [supervisor, *supervisor.children(recursive=True)]

    def kill(self, name):
        """`kill -9` of one child, which `up` will restart. Returns the pid that it had."""
        process = psutil.Process(wait_until(lambda: self.pids().get(name)))
        process.kill()
        wait_until(lambda: self.pids().get(name) != process.pid)
        return process.pid

    def kill_all(self):
        """`kill -9` of everything, as in a power cut. `start()` brings it back at the same URL."""
        victims = [*self.processes(), *(psutil.Process(p.pid) for p in self._extras if p.poll() is None)]
        # Frozen first, so that none gets to react to another's death.
        for act in (psutil.Process.suspend, psutil.Process.kill):
            for victim in victims:
                with contextlib.suppress(psutil.NoSuchProcess):
                    act(victim)
        wait_until(lambda: all(map(has_ended, victims)) and not is_running(self.data_dir))
        self.stop()

    def letta(self, key=None, **options):
        from letta_client import DefaultHttpxClient, Letta

        defaults = {"base_url": self.url, "max_retries": 0, "timeout": REQUEST_SECONDS}
        # A strict client raises on a frame that Letta does not define.
        defaults["default_headers"] = {"X-Souveraine-Bandwidth": "minimal"}
        defaults["http_client"] = DefaultHttpxClient(verify=False)  # Loading certificates takes 40 ms.
        client = Letta(api_key=key or "none", _strict_response_validation=True, **defaults | options)
        return self._clients.enter_context(client)

    def http(self, key=None, **options):
        defaults = {"base_url": self.url, "timeout": REQUEST_SECONDS, "verify": False}
        client = httpx.Client(**defaults | options)
        if key:
            client.headers["Authorization"] = f"Bearer {key}"
        self._clients.callback(client.close)
        return client

    @property
    def secret(self):
        return (self.data_dir / "server/secret").read_text().strip()

    def operator(self):
        return self.http(self.secret)

    def create_key(self, user, operator=False):
        made = self.cli("keys", "create", "--user", user, *(["--operator"] if operator else []))
        assert made.returncode == 0, made.stderr
        return made.stdout.strip()

    def cli(self, *args, input="", timeout=120):
        """Runs a command with this stack's `--data-dir`, and gives the CompletedProcess, as text."""
        command, env = self._invocation(args)
        return subprocess.run(command, env=env, input=input, capture_output=True, text=True, timeout=timeout)

    @property
    def store_url(self):
        return self.env.get(STORE_URL) or f"sqlite:///{self.data_dir}/server/database.sqlite3"

    def settings(self, **sections):
        """For joining the stack from this process."""
        return load_settings(self.data_dir, store={"url": self.store_url}, **sections)

    def sql(self, statement, *values):
        return run_sql(self.store_url, statement, values)

    def log_text(self):
        return self.log_path.read_text(errors="replace") if self.log_path.exists() else ""

    def _invocation(self, args):
        env = clean_environment() | {name: str(value) for name, value in self.env.items()}
        return [*SOUVERAINE, *map(str, args), "--data-dir", str(self.data_dir)], env

    def _spawn(self, *args):
        self._group = self._group or ProcessGroup()
        command, env = self._invocation(args)
        self.log_path.parent.mkdir(parents=True, exist_ok=True)
        with self.log_path.open("ab") as log:
            return subprocess.Popen(
                command,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                process_group=self._group.id,
            )

    def _wait_for(self, process, url, timeout):
        def is_healthy():
            if process.poll() is not None:
                raise RuntimeError(f"it ended with code {process.returncode}:\n{self.log_text()[-5000:]}")
            with contextlib.suppress(httpx.TransportError):
                return client.get(f"{url}/v1/health/").status_code == 200

        with httpx.Client(verify=False) as client:
            wait_until(is_healthy, timeout, longest_pause=0.02)  # Benchmarks time this.
