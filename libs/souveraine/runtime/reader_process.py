"""Starts a process that reads a user's file, so that a bad one cannot take a service down with it."""

import asyncio
import contextlib
import sys
from asyncio.subprocess import DEVNULL, PIPE, Process
from collections.abc import AsyncIterator
from typing import IO


@contextlib.asynccontextmanager
async def reader_process(
    module: str, *arguments: str, file: IO[bytes], max_line_bytes: int
) -> AsyncIterator[Process]:
    """Runs the module on `file` as its input, and kills it at the end. The module calls `limit_reader`."""
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-I", "-m", module, *arguments),
        stdin=file,
        stdout=PIPE,
        stderr=DEVNULL,  # A library's complaint may quote the file.
        env={"MALLOC_ARENA_MAX": "1"},
        limit=max_line_bytes,
    )
    try:
        yield process
    finally:
        with contextlib.suppress(ProcessLookupError):
            process.kill()
        await process.communicate()
