"""A sandbox's processes, reached through its first one."""

import contextlib
import re
from pathlib import Path

import psutil

_HELD_KILOBYTES = re.compile(rb"^(?:RssAnon|RssShmem|VmSwap):\s*(\d+)", re.MULTILINE)


class ProcessMonitor:
    def __init__(self, first_pid: int) -> None:
        """psutil tells the process from a later one with the same id."""
        self._first: psutil.Process | None = None
        with contextlib.suppress(psutil.NoSuchProcess):
            self._first = psutil.Process(first_pid)

    def measure(self) -> tuple[int, int]:
        """Processes and bytes, by the sandbox's own /proc. Both are 0 once it has ended."""
        processes = kilobytes = 0
        if self._first and self._first.is_running():
            with contextlib.suppress(OSError):
                for process in Path(f"/proc/{self._first.pid}/root/proc").glob("[0-9]*"):
                    with contextlib.suppress(OSError):
                        kilobytes += sum(map(int, _HELD_KILOBYTES.findall((process / "status").read_bytes())))
                        processes += 1
        return processes, kilobytes << 10

    def kill_all(self) -> None:
        """The end of the first process is the end of all the others."""
        if self._first:
            with contextlib.suppress(psutil.NoSuchProcess):
                self._first.kill()
