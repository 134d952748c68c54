"""A real Matrix homeserver on loopback, installed into the cache on first use."""

import contextlib
import json
import runpy
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import httpx

from souveraine.local.programs import cache_dir, fill_once
from souveraine_cli.common.addresses import LOOPBACK, free_port
from souveraine_cli.supervisor.child import ProgramChild
from souveraine_cli.supervisor.process_group import ProcessGroup
from tests.support.paths import ROOT
from tests.support.waiting import wait_until

VERSION = "1.163.2"
NO_LIMIT = {"per_second": 1000, "burst_count": 1000}


def _install(folder):
    uv = runpy.run_path(str(ROOT / "scripts/bootstrap"))["own_uv"]()
    subprocess.run([uv, "venv", "--quiet", "--python", sys.executable, folder / "venv"], check=True)
    install = ["pip", "install", "--quiet", "--compile-bytecode", f"matrix-synapse=={VERSION}"]
    subprocess.run([uv, *install, "--python", folder / "venv/bin/python"], check=True, cwd=folder)


def _settings(folder, port):
    """It talks to no other server."""
    listener = {"port": port, "bind_addresses": [LOOPBACK], "type": "http"}
    return {
        "server_name": "localhost",
        "report_stats": False,
        "listeners": [{**listener, "resources": [{"names": ["client"]}]}],
        "database": {"name": "sqlite3", "args": {"database": ":memory:"}},
        "signing_key": "ed25519 a_test " + "A" * 43,
        "macaroon_secret_key": "test",
        "media_store_path": str(folder / "media"),
        "trusted_key_servers": [],
        "federation_domain_whitelist": [],
        "enable_registration": True,
        "enable_registration_without_verification": True,
        "bcrypt_rounds": 4,
        "rc_message": {"per_second": 1, "burst_count": 30},
        "rc_registration": NO_LIMIT,
        "rc_room_creation": NO_LIMIT,
        "rc_login": {"address": NO_LIMIT, "account": NO_LIMIT},
    }


@contextlib.contextmanager
def real_synapse():
    """Gives its URL."""
    python = fill_once(cache_dir() / f"synapse-{VERSION}", _install) / "venv/bin/python"
    port = free_port()
    url = f"http://{LOOPBACK}:{port}"
    with tempfile.TemporaryDirectory() as scratch, contextlib.closing(ProcessGroup()) as group:
        settings = Path(scratch, "homeserver.yaml")
        settings.write_text(json.dumps(_settings(Path(scratch), port)))
        command = [python, "-m", "synapse.app.homeserver", "-c", settings]
        child = ProgramChild("synapse", command, Path(scratch, "synapse.log"))
        child.start(group)
        try:
            wait_until(lambda: _answers(child, url), timeout=120)
            yield url
        finally:
            child.send(signal.SIGKILL)
            child.wait()


def _answers(child, url):
    assert child.reap() is None, f"Synapse cannot start: {child.last_output_line()}"
    try:
        return httpx.get(f"{url}/_matrix/client/versions", trust_env=False, verify=False).is_success
    except httpx.TransportError:
        return False
