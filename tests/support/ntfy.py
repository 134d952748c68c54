"""A real ntfy on loopback, downloaded into the cache on first use."""

import contextlib
import json
import os
import subprocess
import tempfile
from pathlib import Path

import httpx

from souveraine.local.programs import Program, ensure_program
from souveraine_cli.common.addresses import LOOPBACK, free_port
from tests.support.waiting import wait_until

NTFY = Program("ntfy", conda="ntfy>=2.21")


class NtfyServer:
    """Keywords are its options, such as `auth_default_access`. With `guarded` it has users."""

    def __init__(self, guarded=False, **options):
        self._folder = tempfile.TemporaryDirectory()
        folder, address = Path(self._folder.name), f"{LOOPBACK}:{free_port()}"
        self.url = f"http://{address}"
        options = {"listen-http": address, "cache-file": str(folder / "cache.db")} | {
            name.replace("_", "-"): value for name, value in options.items()
        }
        if guarded:
            options |= {"auth-file": str(folder / "auth.db"), "auth-default-access": "read-only"}
        self._config = folder / "server.yml"
        self._config.write_text(json.dumps(options))
        self._process = None

    def start(self):
        command = [ensure_program(NTFY), "serve", "--config", self._config]
        self._process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        wait_until(self._is_healthy)
        return self

    def stop(self):
        self._process.kill()
        self._process.wait()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()
        self._folder.cleanup()

    def add_writer(self, user, password, topic):
        """Returns an access token of the new user, who may write only to this topic."""
        self._manage("user", "add", user, NTFY_PASSWORD=password)
        self._manage("access", user, topic, "write")
        return next(word for word in self._manage("token", "add", user).split() if word.startswith("tk_"))

    def messages(self, topic):
        answer = httpx.get(f"{self.url}/{topic}/json", params={"poll": 1}, trust_env=False, verify=False)
        return [json.loads(line) for line in answer.raise_for_status().text.splitlines()]

    def texts(self, topic):
        return [each["message"] for each in self.messages(topic)]

    def _manage(self, group, *arguments, **env):
        command = [ensure_program(NTFY), group, "--config", self._config, *arguments]
        done = subprocess.run(command, env=os.environ | env, capture_output=True, text=True, check=True)
        return done.stdout + done.stderr

    def _is_healthy(self):
        assert self._process.poll() is None, "ntfy cannot start"
        with contextlib.suppress(httpx.TransportError):
            return httpx.get(f"{self.url}/v1/health", trust_env=False, verify=False).is_success
