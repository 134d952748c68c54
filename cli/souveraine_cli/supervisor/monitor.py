"""Keeps children running, and stops them in order."""

import logging
import signal
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NoReturn

from souveraine.errors import Unavailable
from souveraine_cli.installation.run_state import write_processes
from souveraine_cli.supervisor.child import Child
from souveraine_cli.supervisor.process_group import ProcessGroup

log = logging.getLogger(__name__)

_stop_signals: list[int] = []


def exit_on_signal(number: int, _: object) -> NoReturn:
    """A signal's handler. Python drops an exit that interrupts a finalizer, so the next check repeats it."""
    _stop_signals.append(number)
    sys.exit(0)


class ProcessMonitor:
    def __init__(self, data_dir: Path, group: ProcessGroup) -> None:
        self._data_dir = data_dir
        self._group = group
        self._children: list[Child] = []
        self._recorded: dict[str, int] = {}
        self.chores: list[Callable[[], None]] = []
        """Each is called whenever the children are checked."""

    def start_once(self, child: Child) -> None:
        """Starts a child that the caller watches, and that is not restarted."""
        child.start(self._group)

    def run_to_end(self, child: Child) -> None:
        self.start_once(child)
        if code := child.wait():
            raise Unavailable(child.last_output_line() or f"{child.name} ended with code {code}")

    def start(self, *children: Child) -> None:
        for child in children:
            self._children.append(child)
            child.start(self._group)
        self._record()

    def dismiss(self, name: str) -> None:
        self.stop([[name]], grace_seconds=5)
        self._children = [child for child in self._children if child.name != name]

    def wait_until(self, condition: Callable[[], bool]) -> None:
        """Waits during start-up. Raises if a child exits with an error, since it would only do so again."""
        while not condition():
            self._check_children(starting=True)
            time.sleep(0.03)

    def keep_running(self) -> None:
        while True:
            try:
                self._check_children(starting=False)
            except (Unavailable, OSError) as error:  # A full disk, say, must not end the healthy children.
                log.error("cannot restart or record a process", extra={"reason": str(error)})
                time.sleep(1)
            time.sleep(0.25)

    def _check_children(self, *, starting: bool) -> None:
        if _stop_signals:
            sys.exit(0)
        for child in self._children:
            if child.pid and child.is_hung():
                log.warning("killing a child that no longer answers", extra={"child": child.name})
                child.send(signal.SIGKILL)
            if (code := child.reap()) is not None:
                reason = child.last_output_line() if code > 0 else ""
                if starting and code > 0 and child.name != "ollama":
                    raise Unavailable(f"{child.name} cannot start: {reason or f'exit code {code}'}")
                log.warning("restarting", extra={"child": child.name, "code": code, "reason": reason})
            if child.pid is None and time.monotonic() >= child.restart_at:
                child.start(self._group)
        for chore in self.chores:
            chore()
        if self._pids() != self._recorded:
            self._record()

    def _pids(self) -> dict[str, int]:
        return {child.name: child.pid for child in self._children if child.pid}

    def _record(self) -> None:
        write_processes(self._data_dir, self._pids())
        self._recorded = self._pids()

    def stop(self, stages: Sequence[Sequence[str]], grace_seconds: float) -> None:
        for names in stages:
            stopping = [child for child in self._children if child.name in names]
            for number in (signal.SIGTERM, signal.SIGKILL):
                for child in stopping:
                    child.send(number)
                deadline = time.monotonic() + grace_seconds
                while any(child.pid for child in stopping) and time.monotonic() < deadline:
                    time.sleep(0.01)
                    for child in stopping:
                        child.reap()
