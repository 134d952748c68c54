"""The server under test, with a line that can be cut in every connection.

`souveraine up` runs the services and restarts them. The rig runs NATS, Redis, PostgreSQL and second
workers itself, and those stay down until `revive`.
"""

import contextlib
import json
import secrets
import shutil
import tempfile
from pathlib import Path
from unittest import mock

import psutil

from souveraine_cli.common.addresses import free_port, listening
from souveraine_cli.supervisor.brokers import broker_child
from souveraine_cli.supervisor.process_group import ProcessGroup
from tests.e2e.faults.outside import Provider, Tools
from tests.e2e.faults.telegram import Telegram
from tests.support.deliveries import Receiver
from tests.support.postgres import Postgres
from tests.support.stack import Stack, has_ended
from tests.support.tcp_proxy import TcpProxy
from tests.support.waiting import wait_until

LEASE_SECONDS = 2
PATIENCE_SECONDS = 300
"""What takes longer, once every fault has been taken away, counts as stuck."""
WORKERS = ("turn", "n1", "n25", "n100")
SERVICES = ("gateway", "memfs", "bifrost", *WORKERS)
_SETTINGS = {
    "BIFROST__DEFAULT_MODEL": "scripted",
    "BIFROST__FIRST_TOKEN_SECONDS": 3,
    "BIFROST__IDLE_SECONDS": 3,
    "CONSCIOUSNESS__LEASE_SECONDS": LEASE_SECONDS,
    "CONSCIOUSNESS__PASS_RETRY_SECONDS": 0.1,
    "CLUSTER__DRAIN_SECONDS": 1,
    "MEMFS__EMBEDDING": "none",
    "MEMFS__REPACK_AFTER_OBJECTS": 500,
}


class Rig(contextlib.ExitStack):
    """Data goes under `disk`, and the log under `folder`. `seconded` names services that get a second."""

    def __init__(self, folder, disk, store="sqlite", seed=0, seconded=(), env=None):
        super().__init__()
        self.disk = disk
        self.words = {}
        """What the clients have told an agent and had it forget."""
        self._seconds = dict.fromkeys(seconded)
        self.has_second_gateway = "gateway" in seconded
        with contextlib.ExitStack() as cleanup:
            cleanup.push(self)
            self._build(folder, store, seed, env or {})
            self.revive()
            cleanup.pop_all()

    def _build(self, folder, store, seed, env):
        self.provider = self.enter_context(Provider(seed))
        self.tools = self.enter_context(Tools())
        self.telegram = self.enter_context(Telegram())
        self.receiver = self.enter_context(Receiver())
        self._group = self.enter_context(contextlib.closing(ProcessGroup()))
        secret = secrets.token_hex(16)
        self._ports = {name: free_port() for name in ("nats", "redis", "memfs", "bifrost")}
        self._brokers = {n: broker_child(n, self._ports[n], secret, self.disk) for n in ("nats", "redis")}
        self._postgres = None
        if store == "postgresql":
            with mock.patch.object(tempfile, "tempdir", str(self.disk)):
                self._postgres = self.enter_context(Postgres())
            self._ports["postgres"] = self._postgres.port
        self.lines = {name: self._line(port) for name, port in self._ports.items()}
        near = {name: f"127.0.0.1:{line.port}" for name, line in self.lines.items()}
        settings = _SETTINGS | {
            "BIFROST__BASE_URL": self.provider.url,
            "CLUSTER__SECRET": secret,
            "CLUSTER__NATS_URL": f"nats://{near['nats']}",
            "CLUSTER__REDIS_URL": f"redis://{near['redis']}",
            "CLUSTER__BIFROST_ADDRESS": near["bifrost"],
            "CLUSTER__BIFROST_LISTEN": f"127.0.0.1:{self._ports['bifrost']}",
            "CLUSTER__MEMFS_ADDRESSES": json.dumps([near["memfs"]]),
            "CLUSTER__MEMFS_LISTEN": f"127.0.0.1:{self._ports['memfs']}",
            "NETWORK__ALLOWED_HOSTS": json.dumps([f"127.0.0.1:{self.tools.port}", self.receiver.address]),
        }
        if self._postgres:
            direct = f"127.0.0.1:{self._postgres.port}"
            settings["STORE__URL"] = self._postgres.new_database().replace(direct, near["postgres"])
        env = env | {f"SOUVERAINE_{name}": value for name, value in settings.items()}
        self.stack = Stack(self.disk / "data", env, store)
        self.callback(self.stack.close)
        self.stack.log_path = folder / "server.log"
        self.lines["gateway"] = self._line(self.stack.port)

    def _line(self, port):
        return self.enter_context(contextlib.closing(TcpProxy(port)))

    def processes(self, name):
        """Empty if it is down. Only ever descendants of this process."""
        if name == "gateways":
            return self.processes("gateway") + (
                self.processes("second gateway") if self.has_second_gateway else []
            )
        if name == "postgres":
            pid = self._postgres.process.pid
        elif name in self._brokers:
            pid = self._brokers[name].pid
        elif name.startswith("second "):
            pid = self._seconds[name.removeprefix("second ")].pid
        else:
            pid = self.stack.pids().get(name)
        with contextlib.suppress(psutil.NoSuchProcess):
            process = pid and psutil.Process(pid)
            if process and psutil.Process() in process.parents() and not has_ended(process):
                # PostgreSQL is all its processes. Any other's children are left to cope as orphans.
                return [process, *(process.children() if name == "postgres" else ())]
        return []

    def kill(self, name):
        victims = self.processes(name)
        signal_all(victims, psutil.Process.suspend)
        signal_all(victims, psutil.Process.kill)
        wait_until(lambda: all(map(has_ended, victims)), PATIENCE_SECONDS)

    def kill_everything(self):
        outer = [*self._brokers, *(["postgres"] if self._postgres else [])]
        for name in outer:
            signal_all(self.processes(name), psutil.Process.suspend)
        self.stack.kill_all()
        for name in outer:
            self.kill(name)

    def delete_jetstream_data(self):
        shutil.rmtree(self.disk / "nats", ignore_errors=True)

    def revive(self):
        """Starts whatever is down, and NATS if it hangs, by the test that `souveraine up` uses."""
        if self._postgres and self._postgres.process.poll() is not None:
            self._postgres.start()
        for name, child in self._brokers.items():
            if child.pid and child.is_hung():
                self.kill(name)
            child.reap()
            if child.pid is None:
                child.start(self._group)
                wait_until(lambda name=name: listening(self._ports[name]), PATIENCE_SECONDS)
        if self.stack.process is None or self.stack.process.poll() is not None:
            self.stack.start(timeout=PATIENCE_SECONDS)
        for role, process in self._seconds.items():
            if process is None or process.poll() is not None:
                self._seconds[role] = self.stack.serve(role, timeout=PATIENCE_SECONDS)

    def repository(self, folder) -> Path:
        return self.stack.data_dir / folder / "memory.git"


def signal_all(processes, act):
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            act(process)
