"""Letta's own App Server from npm, with its defaults, to be measured as a `Stack` is."""

import os
import platform
import subprocess

import httpx
import psutil

from souveraine.local.programs import cache_dir, fill_once
from souveraine_cli.common.addresses import free_port
from tests.support.no_network import check_no_network
from tests.support.waiting import wait_until

VERSION = "0.34.98"
_NODE = f"node-linux-{'arm64' if platform.machine() == 'aarch64' else 'x64'}"


def install():
    def fill(folder):
        options = ["--silent", "--ignore-scripts", "--legacy-peer-deps", "--no-audit", "--no-fund"]
        packages = [f"@letta-ai/letta-code@{VERSION}", f"{_NODE}@22.24.0"]
        subprocess.run(["npm", "install", *options, "--prefix", folder, *packages], check=True)

    return fill_once(cache_dir() / f"letta-server-{VERSION}", fill) / "node_modules"


class LettaPeer:
    def __init__(self, home, model):
        check_no_network()
        home.mkdir()
        modules, self._home, self.process = install(), home, None
        self.url, self.model = f"http://127.0.0.1:{free_port()}", f"openai-compatible/{model.name}"
        self._letta = [modules / _NODE / "bin/node", modules / "@letta-ai/letta-code/letta.js"]
        self._env = {
            "PATH": f"{modules / _NODE / 'bin'}:{os.environ['PATH']}",
            "HOME": str(home),
            "LETTA_CODE_TELEM": "0",
            "DISABLE_AUTOUPDATER": "1",
        }
        connect = ["--backend", "local", "connect", "openai-compatible", "--base-url", model.url]
        if self._spawn(*connect, "--api-key", "none").wait():
            raise RuntimeError(self.log_text())

    def start(self, timeout=120):
        self.process = self._spawn("server", "--backend", "local", "--listen", self.url.replace("http", "ws"))
        with httpx.Client(base_url=self.url) as http:

            def is_ready():
                if self.process.poll() is not None:
                    raise RuntimeError(self.log_text())
                try:
                    return http.get("/readyz").is_success
                except httpx.TransportError:
                    return False

            wait_until(is_ready, timeout, longest_pause=0.02)

    def stop(self):
        if self.process and self.process.poll() is None:
            processes = self.processes()
            for process in processes:
                process.terminate()
            for process in psutil.wait_procs(processes, 10)[1]:
                process.kill()

    close = stop

    def pids(self):
        return {"letta": self.process.pid}

    def processes(self):
        server = psutil.Process(self.process.pid)
        return [server, *server.children(recursive=True)]

    def log_text(self):
        return (self._home / "output.log").read_text(errors="replace")

    def _spawn(self, *arguments):
        with (self._home / "output.log").open("ab") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            return subprocess.Popen([*self._letta, *arguments], cwd=self._home, env=self._env, **streams)
