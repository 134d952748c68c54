"""One supervised process: an outside program, or a function of ours."""

import contextlib
import gc
import os
import pickle
import signal
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import IO, NoReturn

from souveraine.errors import SouveraineError, Unavailable
from souveraine_cli.common.output import plain_line
from souveraine_cli.supervisor.process_group import ProcessGroup

STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
CAN_FORK = sys.platform == "linux"
"""On macOS, system libraries may have started threads, and a fork that uses them can crash."""
_STEADY_SECONDS = 10


def restart_delay(previous: float | None, lifetime: float) -> float:
    """Seconds until a restart: none at first or after a steady run, more for a child that keeps dying."""
    if previous is None or lifetime >= _STEADY_SECONDS:
        return 0
    return min(max(previous * 2, 0.1), 5)


class Child:
    def __init__(self, name: str, output: IO[bytes]) -> None:
        self.name = name
        self.pid: int | None = None
        self.restart_at = 0.0
        self.is_hung: Callable[[], bool] = lambda: False
        self._output = output
        self._started_at = 0.0
        self._delay: float | None = None

    def start(self, group: ProcessGroup) -> None:
        self._output.seek(0)
        self._output.truncate()
        self._started_at = time.monotonic()
        self.pid = self._spawn(group)

    def _spawn(self, group: ProcessGroup) -> int:
        raise NotImplementedError

    def reap(self) -> int | None:
        """The exit code if it has just ended, negative for a signal."""
        if self.pid is None:
            return None
        ended, status = os.waitpid(self.pid, os.WNOHANG)
        if not ended:
            return None
        self.pid = None
        self._delay = restart_delay(self._delay, time.monotonic() - self._started_at)
        self.restart_at = time.monotonic() + self._delay
        return os.waitstatus_to_exitcode(status)

    def wait(self) -> int | None:
        while (code := self.reap()) is None and self.pid is not None:
            time.sleep(0.005)
        return code

    def send(self, number: signal.Signals) -> None:
        if self.pid is not None:
            os.kill(self.pid, number)

    def last_output_line(self) -> str:
        size = os.fstat(self._output.fileno()).st_size
        tail = os.pread(self._output.fileno(), 2000, max(0, size - 2000)).decode(errors="replace")
        return plain_line(tail.strip().rpartition("\n")[2])


class ProgramChild(Child):
    def __init__(
        self, name: str, command: Sequence[str | Path], log: Path, env: Mapping[str, str] = os.environ
    ) -> None:
        super().__init__(name, log.open("a+b", buffering=0))
        self._command = [str(part) for part in command]
        self._env = env

    def _spawn(self, group: ProcessGroup) -> int:
        streams = [
            (os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0),
            (os.POSIX_SPAWN_DUP2, self._output.fileno(), 1),
            (os.POSIX_SPAWN_DUP2, self._output.fileno(), 2),
        ]
        path = self._command[0]
        try:
            return os.posix_spawn(path, self._command, self._env, file_actions=streams, setpgroup=group.id)
        except OSError as error:
            raise Unavailable(f"cannot run {path}: {error.strerror}") from error


class PythonChild(Child):
    """A child that runs a function, in a fork where that is safe.

    A fork shares the supervisor's imports, which saves each service most of its start time and memory. The
    supervisor must therefore hold no thread, event loop, database connection or gRPC channel.
    Where forking is unsafe the child is a new interpreter, so `work` must be fit for `pickle`.
    """

    def __init__(self, name: str, work: Callable[[], object]) -> None:
        super().__init__(name, tempfile.TemporaryFile(buffering=0))  # noqa: SIM115
        self._work = work

    def _spawn(self, group: ProcessGroup) -> int:
        if not CAN_FORK:
            return self._new_interpreter(group)
        # A collection in the child would otherwise write to, and so copy, every shared page.
        gc.freeze()
        signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
        try:
            return os.fork() or work_and_exit(self.name, partial(self._as_fork, group), self._output.fileno())
        finally:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)

    def _as_fork(self, group: ProcessGroup) -> None:
        group.join_after_fork()
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        gc.enable()
        self._work()

    def _new_interpreter(self, group: ProcessGroup) -> int:
        # The settings hold secrets, so they go in a file that has no name.
        with tempfile.TemporaryFile() as work:
            pickle.dump(self._work, work)
            work.seek(0)
            report = max(work.fileno(), self._output.fileno()) + 1
            streams = [
                (os.POSIX_SPAWN_DUP2, work.fileno(), 0),
                (os.POSIX_SPAWN_DUP2, self._output.fileno(), report),
            ]
            command = [sys.executable, "-P", "-m", f"{__package__}.spawned", self.name, str(report)]
            return os.posix_spawn(command[0], command, os.environ, file_actions=streams, setpgroup=group.id)


def work_and_exit(name: str, work: Callable[[], object], report: int) -> NoReturn:
    """The main function of a `PythonChild`. The reason for a failure goes to the descriptor `report`."""
    code = 1
    try:
        with contextlib.suppress(OSError):  # The name that Linux's `top` shows.
            Path("/proc/self/comm").write_text(f"souv-{name}")
        work()
        code = 0
    except SouveraineError as error:
        os.write(report, plain_line(error).encode())
    except BaseException as error:
        traceback.print_exc()
        os.write(report, plain_line(repr(error)).encode())
    finally:
        with contextlib.suppress(OSError):
            sys.stderr.flush()
        os._exit(code)
