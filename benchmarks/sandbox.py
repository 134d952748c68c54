"""What a sandbox costs, alone and as a whole tool call.

Run from the project's root: python -m benchmarks.sandbox
"""

import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

import uvloop

from souveraine.settings import load_settings
from souveraine_consciousness.common.sandbox import Sandbox, run
from tests.support.model import ModelServer
from tests.support.stack import Stack

ROUNDS = 50


def report(label, seconds):
    """The first round, which imports and looks for bubblewrap, is left out."""
    kept = sorted(1000 * one for one in seconds[1:])
    print(f"{label}: median {statistics.median(kept):.1f} ms, least {kept[0]:.1f}, p95 {kept[-3]:.1f}")


async def bare_sandbox(folder):
    settings, seconds = load_settings(folder / "data"), []
    for _ in range(ROUNDS + 1):
        start = time.perf_counter()
        outcome = await run(settings, Sandbox(folder), ["bash", "-c", "true"])
        seconds.append(time.perf_counter() - start)
        assert outcome.status == 0, outcome
    report("sandboxed `true`", seconds)


def whole_calls(stack):
    http = stack.http()
    http.post("/v1/tools/", json={"source_code": "def nothing():\n    return 1"}).raise_for_status()
    calls = {
        "bash": {"command": "true"},
        "write_file": {"path": "a", "content": "text"},
        "read_file": {"path": "a"},
        "nothing": {},
    }
    agent = http.post("/v1/agents", json={"tools": list(calls)}).raise_for_status().json()
    for name, arguments in calls.items():
        seconds = []
        for _ in range(ROUNDS + 1):
            start = time.perf_counter()
            ran = http.post(f"/v1/agents/{agent['id']}/tools/{name}/run", json={"args": arguments}).json()
            seconds.append(time.perf_counter() - start)
            assert ran["status"] == "success", ran
        report(f"{name} through HTTP, with its audit", seconds)


def main():
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}, user {os.geteuid()}, {sys.platform}")
    with tempfile.TemporaryDirectory() as scratch, ModelServer() as model:
        (workspace := Path(scratch, "workspace")).mkdir()
        uvloop.run(bare_sandbox(workspace))
        env = {
            "SOUVERAINE_BIFROST__BASE_URL": model.url,
            "SOUVERAINE_BIFROST__DEFAULT_MODEL": "scripted",
            "SOUVERAINE_MEMFS__EMBEDDING": "none",
        }
        with Stack(Path(scratch, "data"), env) as stack:
            whole_calls(stack)


if __name__ == "__main__":
    main()
