"""Running the `git` program, with no configuration but ours."""

import asyncio
import contextlib
import os
import signal
from collections.abc import AsyncGenerator, Mapping
from pathlib import Path
from typing import IO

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
    """Its text is what git said."""


def environment(config: Mapping[str, str] | None = None, **variables: str) -> dict[str, str]:
    """Configuration travels here and not in arguments, which every user of the machine can read."""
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
    """The command's output as it is wanted. Closing the iterator ends the command and its children."""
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
    complaint = asyncio.create_task(_end_of(process.stderr))
    try:
        while piece := await process.stdout.read(PIECE_BYTES):
            yield piece
        if await process.wait():
            raise GitFailed(
                printable_line((await complaint).decode(errors="replace"), 500) or "git was stopped"
            )
    finally:
        complaint.cancel()
        if process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


async def run(
    repository: Path, *command: str, env: Mapping[str, str] | None = None, stdin: IO[bytes] | None = None
) -> None:
    async for _ in stream(repository, *command, env=env, stdin=stdin):
        pass


async def _end_of(reader: asyncio.StreamReader) -> bytes:
    end = b""
    while piece := await reader.read(PIECE_BYTES):
        end = (end + piece)[-500:]
    return end
