"""Runs the `git` program, with no configuration but ours."""

import asyncio
import contextlib
import os
import signal
import subprocess
from collections.abc import AsyncGenerator, Mapping
from pathlib import Path
from typing import IO, Any

from souveraine.domain.text import printable_line
from souveraine.errors import SouveraineError

PIECE_BYTES = 256 * 1024
_CONFIG = {
    "gc.auto": "0",
    "maintenance.auto": "false",
    "pack.threads": "1",
    "pack.windowMemory": "32m",
    "pack.deltaCacheSize": "16m",
    "core.deltaBaseCacheLimit": "32m",
    "core.bigFileThreshold": "9m",
    "core.packedGitWindowSize": "8m",
    "core.packedGitLimit": "64m",
}


class GitFailed(SouveraineError):
    """The program failed. The message is the end of its error output."""


def environment(config: Mapping[str, str] | None = None, **variables: str) -> dict[str, str]:
    """The environment for git. It carries the configuration, since any local user can read arguments."""
    pairs = _CONFIG | dict(config or {})
    env = {
        "PATH": os.environ.get("PATH", os.defpath),
        "GIT_DIR": ".",
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_TERMINAL_PROMPT": "0",
        # A few bytes of delta can ask for gigabytes.
        "GIT_ALLOC_LIMIT": "256m",
        "GIT_CONFIG_COUNT": str(len(pairs)),
    }
    for number, (key, value) in enumerate(pairs.items()):
        env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return env | variables


async def stream(
    repository: Path, *command: str, env: Mapping[str, str] | None = None, stdin: IO[bytes] | None = None
) -> AsyncGenerator[bytes]:
    """Runs a command and yields its output. Closing the iterator kills it and its children."""
    process = await asyncio.create_subprocess_exec(
        *command,
        cwd=repository,
        env=env or environment(),
        stdin=stdin or asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
        start_new_session=True,
    )
    assert process.stdout and process.stderr
    stderr = asyncio.create_task(_end_of(process.stderr))
    try:
        while piece := await process.stdout.read(PIECE_BYTES):
            yield piece
        if await process.wait():
            raise GitFailed(printable_line((await stderr).decode(errors="replace"), 500) or "git was stopped")
    finally:
        stderr.cancel()
        if process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


async def run(
    repository: Path, *command: str, env: Mapping[str, str] | None = None, stdin: IO[bytes] | None = None
) -> None:
    async for _ in stream(repository, *command, env=env, stdin=stdin):
        pass


def run_blocking(
    repository: Path, *command: str | Path, **streams: Any
) -> subprocess.CompletedProcess[bytes]:
    """For code that is in a thread already. `streams` go to `subprocess.run`."""
    return subprocess.run(command, cwd=repository, env=environment(), **streams)


async def _end_of(reader: asyncio.StreamReader) -> bytes:
    end = b""
    while piece := await reader.read(PIECE_BYTES):
        end = (end + piece)[-500:]
    return end
