"""Starts a program in a sandbox, enforces its limits and stops it."""

import asyncio
import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
from collections.abc import AsyncIterator, Coroutine, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from souveraine.errors import Unavailable
from souveraine.local.programs import Program, ensure_program
from souveraine.runtime.service import TaskSet
from souveraine.settings import Settings
from souveraine.settings.tools import ToolSettings
from souveraine_consciousness.common.sandbox import layout
from souveraine_consciousness.common.sandbox.disk_watch import DiskWatch
from souveraine_consciousness.common.sandbox.layout import Sandbox
from souveraine_consciousness.common.sandbox.syscalls import compiled_filter

if TYPE_CHECKING:
    from souveraine_consciousness.common.sandbox.monitor import ProcessMonitor

BUBBLEWRAP = Program("bwrap", "bubblewrap>=0.8", debian="bubblewrap")
MAX_OUTPUT_BYTES = 16 << 20
"""A command that writes more to one stream is stopped."""
KEPT_BYTES = 50_000

_MONITOR_SECONDS = 0.2
_REMEDY = (
    "It needs Linux, bubblewrap 0.8 or later, bash, and leave to make user namespaces, which a container's "
    "seccomp or AppArmor profile may withhold: see docs/guide/sandbox.md"
)


class SandboxProcess:
    """A program in its sandbox. Whoever holds one must keep reading both `stdout` and `stderr`."""

    stdin: asyncio.StreamWriter

    def __init__(self, process: subprocess.Popen[bytes], disk: DiskWatch | None) -> None:
        self._process = process
        self.disk = disk
        self._monitor: ProcessMonitor | None = None
        self._pipes: list[asyncio.BaseTransport] = []
        waiter = ThreadPoolExecutor(1, "sandbox")
        self._ended = asyncio.wrap_future(waiter.submit(process.wait))
        waiter.shutdown(wait=False)
        self.stdout, self.stderr = asyncio.StreamReader(), asyncio.StreamReader()
        self.stopped_for: str | None = None
        """The limit that it exceeded, if it was stopped for one."""

    async def connect(self) -> None:
        loop = asyncio.get_running_loop()
        for reader, pipe in ((self.stdout, self._process.stdout), (self.stderr, self._process.stderr)):
            reading, _ = await loop.connect_read_pipe(partial(asyncio.StreamReaderProtocol, reader), pipe)
            self._pipes.append(reading)
        writing, flow = await loop.connect_write_pipe(
            lambda: asyncio.StreamReaderProtocol(asyncio.StreamReader()), self._process.stdin
        )
        self._pipes.append(writing)
        self.stdin = asyncio.StreamWriter(writing, flow, None, loop)

    async def wait(self) -> int:
        return await asyncio.shield(self._ended)

    async def close(self) -> None:
        self.stop()
        for pipe in self._pipes:
            pipe.close()
        await self.wait()

    def stop(self, reason: str | None = None) -> None:
        self.stopped_for = self.stopped_for or reason
        if self._monitor:
            self._monitor.kill_all()
        if self._process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)

    def watch(self, first_pid: int, limits: ToolSettings) -> Coroutine[Any, Any, None]:
        from souveraine_consciousness.common.sandbox.monitor import ProcessMonitor

        self._monitor = ProcessMonitor(first_pid)
        return self._enforce(limits, self._monitor)

    async def watch_disk(self) -> None:
        if self.disk:
            self.stop(await self.disk.until_exceeded())

    async def _enforce(self, limits: ToolSettings, monitor: "ProcessMonitor") -> None:
        """Polls the totals, since the kernel limits the memory of each process and not their sum."""
        while not self.stopped_for:
            await asyncio.sleep(_MONITOR_SECONDS)
            processes, memory = await asyncio.to_thread(monitor.measure)
            if memory > limits.memory_mb << 20:
                self.stop(f"it used more than {limits.memory_mb} MB of memory")
            elif processes > limits.max_processes + 1:
                self.stop(f"it started more than {limits.max_processes} processes")


@dataclass(frozen=True)
class Outcome:
    status: int
    stdout: str
    stderr: str
    stopped_for: str | None
    workspace_was_full: bool
    """If so, it could write to no file."""


@contextlib.asynccontextmanager
async def spawn(
    settings: Settings, sandbox: Sandbox, command: Sequence[str]
) -> AsyncIterator[SandboxProcess]:
    """Runs until the block ends or this process dies. Raises `Unavailable` where no sandbox can be had."""
    if sys.platform != "linux":
        raise Unavailable(f"this system has no sandbox, so nothing was run. {_REMEDY}")
    program = await asyncio.to_thread(_bubblewrap)
    root, limits = sandbox.workspace, settings.tools
    disk = await asyncio.to_thread(DiskWatch, root, limits.workspace_mb) if root else None
    script = layout.start_script(limits, sandbox, command, is_full=bool(disk and disk.is_full))
    async with contextlib.AsyncExitStack() as held:
        ours, theirs = map(held.enter_context, socket.socketpair())
        running = SandboxProcess(_start(program, settings, sandbox, script, theirs.fileno()), disk)
        held.push_async_callback(running.close)
        theirs.close()
        await running.connect()
        first_pid = await _first_process(ours)
        # The start script writes a dot once it is inside and under its limits.
        if (first := await running.stderr.read(1)) != b".":
            reason = (first + await running.stderr.read()).decode(errors="replace").strip()
            raise Unavailable(f"the sandbox cannot start ({reason}), so nothing was run. {_REMEDY}")
        tasks = await held.enter_async_context(TaskSet())
        tasks.start(running.watch(first_pid, limits))
        tasks.start(running.watch_disk())
        yield running


async def run(
    settings: Settings,
    sandbox: Sandbox,
    command: Sequence[str],
    *,
    stdin: bytes = b"",
    kept_bytes: int = KEPT_BYTES,
) -> Outcome:
    """Runs a command to its end. Of long output, only the start and the end are kept."""
    seconds = settings.tools.timeout_seconds
    async with spawn(settings, sandbox, command) as running:
        timer = asyncio.get_running_loop().call_later(seconds, running.stop, f"it ran for {seconds:g} s")
        try:
            if stdin:
                running.stdin.write(stdin)
            running.stdin.close()
            stdout, stderr = await asyncio.gather(
                _collect(running, running.stdout, kept_bytes), _collect(running, running.stderr, kept_bytes)
            )
            status, disk = await running.wait(), running.disk
            reason = running.stopped_for or (await asyncio.to_thread(disk.excess) if disk else None)
            return Outcome(status, stdout, stderr, reason, bool(disk and disk.is_full))
        finally:
            timer.cancel()


async def _collect(running: SandboxProcess, stream: asyncio.StreamReader, kept_bytes: int) -> str:
    kept, total, half = bytearray(), 0, kept_bytes // 2
    while chunk := await stream.read(1 << 16):
        total += len(chunk)
        kept += chunk
        del kept[half:-half]
        if total > MAX_OUTPUT_BYTES:
            running.stop(f"it wrote more than {MAX_OUTPUT_BYTES >> 20} MB of output")
    if total > len(kept):
        kept[half:half] = f"\n[{total - len(kept)} bytes left out]\n".encode()
    return kept.decode(errors="replace")


async def _first_process(channel: socket.socket) -> int:
    """Reads bubblewrap's report, and lets it go on. If it has failed, its standard error says why."""
    channel.setblocking(False)
    loop, report = asyncio.get_running_loop(), b""
    with contextlib.suppress(ConnectionError):
        while b"}" not in report and (more := await loop.sock_recv(channel, 4096)):
            report += more
    if b"}" not in report:
        return 0
    pid = int(json.loads(report)["child-pid"])
    try:
        if layout.runs_as_nobody():
            layout.map_users(pid)
            channel.send(b".")
    except OSError as error:
        raise Unavailable(f"the sandbox cannot start ({error}), so nothing was run. {_REMEDY}") from error
    return pid


def _start(
    program: Path, settings: Settings, sandbox: Sandbox, script: str, channel: int
) -> subprocess.Popen[bytes]:
    """Starts bubblewrap. It avoids uvloop's subprocesses, which inherit open files."""
    with (
        # Bubblewrap passes on the file that it waited on.
        _memory_file(f"exec {channel}<&-\n{script}".encode()) as start,
        _memory_file(compiled_filter()) as rules,
        socket.socket(fileno=os.dup(channel)) as report,
    ):
        arguments = layout.arguments(settings, sandbox, script=start, rules=rules, mapped=channel)
        waits_on = [channel] if layout.runs_as_nobody() else []
        try:
            # From the loop's thread, since --die-with-parent means the thread that started it.
            return subprocess.Popen(
                [program, "--info-fd", str(report.fileno()), *arguments],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env={"PATH": "/usr/local/bin:/usr/bin:/bin"},
                pass_fds=[start, rules, report.fileno(), *waits_on, *sandbox.descriptors],
                start_new_session=True,
            )
        except OSError as error:
            raise Unavailable(f"{program} cannot start ({error}), so nothing was run. {_REMEDY}") from error


@contextlib.contextmanager
def _memory_file(content: bytes) -> Iterator[int]:
    with os.fdopen(os.memfd_create("sandbox"), "w+b") as file:
        file.write(content)
        file.seek(0)
        yield file.fileno()


@cache
def _bubblewrap() -> Path:
    compiled_filter()  # Here, off the event loop.
    return ensure_program(BUBBLEWRAP)
