"""An installation as Kubernetes runs it, made of local processes: no `up`, and a volume for each shard."""

import contextlib
import json
import secrets
import subprocess

import httpx

from souveraine.local.programs import ensure_program
from souveraine_cli.common.addresses import free_port
from souveraine_cli.supervisor.brokers import PROGRAMS
from souveraine_cli.supervisor.process_group import ProcessGroup
from souveraine_cli.supervisor.services import launch_command
from tests.support.stack import STORE_URL, Stack, clean_environment
from tests.support.waiting import wait_until

STATELESS = ("gateway", "turn", "n1", "n25", "n100", "bifrost")


class Replicas(Stack):
    """A process is a name and a replica's number. `cli` runs where the workers do."""

    def __init__(self, data_dir, model_server, store_url):
        super().__init__(data_dir, {STORE_URL: store_url})
        self.ports = {(name, n): free_port() for name in ("gateway", "bifrost", "memfs") for n in (0, 1)}
        self.ports |= {("gateway", 0): self.port, ("nats", 0): free_port(), ("redis", 0): free_port()}
        self.running = {}
        self._probes = {}
        self._group = ProcessGroup()
        self.data_dir.mkdir(parents=True, exist_ok=True)
        at = {process: f"127.0.0.1:{port}" for process, port in self.ports.items()}
        self.env |= {
            "SOUVERAINE_BIFROST__BASE_URL": model_server.url,
            "SOUVERAINE_BIFROST__DEFAULT_MODEL": "scripted",
            "SOUVERAINE_MEMFS__EMBEDDING": "none",
            "SOUVERAINE_CLUSTER__SECRET": secrets.token_hex(16),
            "SOUVERAINE_CLUSTER__NATS_URL": f"nats://{at['nats', 0]}",
            "SOUVERAINE_CLUSTER__REDIS_URL": f"redis://{at['redis', 0]}",
            # As a headless service's name would resolve.
            "SOUVERAINE_CLUSTER__BIFROST_ADDRESS": f"ipv4:{at['bifrost', 0]},{at['bifrost', 1]}",
            "SOUVERAINE_CLUSTER__MEMFS_ADDRESSES": json.dumps([at["memfs", 0], at["memfs", 1]]),
        }

    @property
    def secret(self):
        return self.env["SOUVERAINE_CLUSTER__SECRET"]

    def volume(self, shard):
        return self.data_dir.with_name(f"{self.data_dir.name}-shard{shard}")

    def gateway(self, replica):
        return self.http(base_url=f"http://127.0.0.1:{self.ports['gateway', replica]}")

    def launch(self, *names, replicas=(0,)):
        """Does not wait for them."""
        for name, replica in ((name, replica) for name in names for replica in replicas):
            probe = self._probes.setdefault((name, replica), f"127.0.0.1:{free_port()}")
            env = clean_environment() | self.env | {"SOUVERAINE_TELEMETRY__LISTEN": probe}
            with self.log_path.open("ab") as log:
                self.running[name, replica] = subprocess.Popen(
                    self._command(name, replica),
                    env=env,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    process_group=self._group.id,
                )

    def obstacle(self, name, replica=0):
        """What its readiness probe says: `ready`, or why not. None while it does not answer."""
        assert self.running[name, replica].poll() is None, f"{name} ended:\n{self.log_text()[-3000:]}"
        with contextlib.suppress(httpx.TransportError):
            return httpx.get(f"http://{self._probes[name, replica]}/ready", verify=False).text.strip()

    def wait_ready(self):
        for process in self.running:
            if process[0] not in PROGRAMS:
                wait_until(lambda process=process: self.obstacle(*process) == "ready", 180)

    def end(self, *names, replicas=(0,)):
        ending = [self.running.pop((name, replica)) for name in names for replica in replicas]
        for process in ending:
            process.terminate()
        assert [process.wait(60) for process in ending] == [0] * len(ending)

    def stop(self):
        for process in self.running.values():
            process.kill()
            process.wait()
        self.running.clear()
        return super().stop()

    def __enter__(self):
        return self

    def __exit__(self, kind, *_):
        if kind:
            print(self.log_text()[-20_000:])
        self.close()

    def _command(self, name, replica):
        port = self.ports.get((name, replica))
        if name == "nats":
            listen = ["--addr", "127.0.0.1", "--port", str(port), "--auth", self.secret]
            return [ensure_program(PROGRAMS[name]), *listen, "-js", "-sd", f"{self.data_dir}-nats"]
        if name == "redis":
            listen = ["--bind", "127.0.0.1", "--port", str(port), "--requirepass", self.secret]
            return [ensure_program(PROGRAMS[name]), *listen, "--save", "", "--dir", self.data_dir.parent]
        return launch_command(name, self.volume(replica) if name == "memfs" else self.data_dir, None, port)
