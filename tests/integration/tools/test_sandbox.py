import json
import os
import subprocess
import sys
import termios
from pathlib import Path

import psutil
import pytest

from souveraine.errors import Invalid
from souveraine.settings import load_settings
from souveraine_consciousness.common.sandbox import Sandbox, run, spawn


@pytest.fixture
def settings(tmp_path):
    (tmp_path / "data").mkdir()
    return load_settings(tmp_path / "data", tools={"memory_mb": 64, "max_processes": 8, "max_file_mb": 1})


async def bash(settings, command, **sandbox):
    return await run(settings, Sandbox(**sandbox), ["bash", "-c", command])


async def test_a_flood_is_stopped_and_its_ends_are_kept(settings):
    outcome = await bash(settings, "echo first; yes")
    assert "MB of output" in outcome.stopped_for
    assert outcome.stdout.startswith("first\n")
    assert len(outcome.stdout) < 51_000


async def test_processes_and_file_size_are_limited(settings):
    outcome = await run(settings, Sandbox(), ["sh", "-c", "for i in $(seq 20); do sleep 5 & done; wait"])
    assert outcome.status != 0
    assert "fork" in outcome.stderr or "processes" in outcome.stopped_for
    assert (await bash(settings, "head -c 2M /dev/zero > big; stat -c %s big")).stdout == "1048576\n"


async def test_memory_is_limited_for_one_process_and_for_all(settings):
    hold = "dd if=/dev/zero bs={}M count=1 > >(sleep 30)"
    assert "memory exhausted" in (await bash(settings, hold.format(100))).stderr
    outcome = await bash(settings, f"{hold.format(40)} & {hold.format(40)}; wait")
    assert outcome.stopped_for == "it used more than 64 MB of memory"


async def test_the_data_folder_is_hidden_under_a_readable_one(settings, tmp_path):
    (tmp_path / "data/secret").write_text("hidden")
    (tmp_path / "beside").write_text("shown")
    tmp_path.chmod(0o755)
    outcome = await bash(settings, f"cat {tmp_path}/beside {tmp_path}/data/secret", readable=[tmp_path])
    assert outcome.stdout == "shown"
    with pytest.raises(Invalid, match="server's data"):
        await bash(settings, "true", readable=[tmp_path / "data/secret"])


async def test_variables_arrive_whole_and_on_no_command_line(settings):
    value = 'it\'s $(a) "secret"\n`value`'
    async with spawn(
        settings, Sandbox(environment={"TOKEN": value}), ["sh", "-c", "printenv TOKEN; cat"]
    ) as up:
        assert await up.stdout.readexactly(len(value)) == value.encode()
        inside = [p for p in psutil.Process().children() if p.name() == "bwrap"]
        assert inside
        assert not any("secret" in " ".join(p.cmdline()) for p in inside + inside[0].children(recursive=True))


def test_where_bubblewrap_cannot_start_nothing_runs(tmp_path):
    broken = tmp_path / "bwrap"
    broken.write_text("#!/bin/sh\necho 'bwrap: No permissions to create new namespace' >&2; exit 1\n")
    broken.chmod(0o755)
    program = (
        "import asyncio; from souveraine.settings import Settings;"
        "from souveraine_consciousness.common.sandbox import *;"
        f"asyncio.run(run(Settings(), Sandbox(), ['touch', '{tmp_path}/ran']))"
    )
    env = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    said = subprocess.run([sys.executable, "-c", program], env=env, capture_output=True, text=True).stderr
    assert "No permissions to create new namespace), so nothing was run" in said
    assert "user namespaces" in said
    assert not (tmp_path / "ran").exists()


PYTHON = Path(sys.executable).resolve()
CALLS = """
import ctypes, errno, json, os, socket, sys, threading
libc, found = ctypes.CDLL(None, use_errno=True), {}
for name, (number, *arguments) in json.loads(sys.argv[1]).items():
    failed = libc.syscall(*map(ctypes.c_long, [number, *arguments, 0, 0, 0, 0, 0])) < 0
    found[name] = errno.errorcode[ctypes.get_errno()] if failed else "done"
threading.Thread(target=os.system, args=["true"]).start()
print(json.dumps(found))
"""


async def test_the_filter_refuses_calls_that_would_otherwise_do_nothing_or_fail_differently(settings):
    import pyseccomp

    harmless = {
        "unshare": [0],
        "setns": [-1],
        "ptrace": [-1],
        "process_vm_readv": [0],
        "keyctl": [-1],
        "bpf": [-1],
        "io_uring_setup": [0],
        "perf_event_open": [0],
        "personality": [0],
        "socket": [9999],
        "ioctl": [-1, termios.TIOCSTI],
        "clone": [0x10000000 | 0x200],  # A new user namespace that shares its root, which is never valid.
    }
    expected = dict.fromkeys(harmless, "EPERM") | {"clone3": "ENOSYS", "getpid": "done"}
    numbered = {
        name: [pyseccomp.resolve_syscall(pyseccomp.Arch.NATIVE, name), *harmless.get(name, ())]
        for name in expected
    }
    command = [str(PYTHON), "-c", CALLS, json.dumps(numbered)]
    outcome = await run(settings, Sandbox(readable=[PYTHON.parent.parent]), command)
    assert (json.loads(outcome.stdout), outcome.stderr) == (expected, "")
