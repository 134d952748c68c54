"""Measures and kills a sandbox's processes, through the first of them."""

import contextlib
import re
from pathlib import Path

import psutil

_HELD_KILOBYTES = re.compile(rb"^(?:RssAnon|RssShmem|VmSwap):\s*(\d+)", re.MULTILINE)


class ProcessMonitor:
    def __init__(self, first_pid: int) -> None:
        """psutil notices if the id is later reused by another process."""
        self._first: psutil.Process | None = None
        with contextlib.suppress(psutil.NoSuchProcess):
            self._first = psutil.Process(first_pid)

    def measure(self) -> tuple[int, int]:
        """The number of processes and their bytes of memory. Both are 0 once the sandbox has ended."""
        processes = kilobytes = 0
        if self._first and self._first.is_running():
            with contextlib.suppress(OSError):
                for process in Path(f"/proc/{self._first.pid}/root/proc").glob("[0-9]*"):
                    with contextlib.suppress(OSError):
                        kilobytes += sum(map(int, _HELD_KILOBYTES.findall((process / "status").read_bytes())))
                        processes += 1
        return processes, kilobytes << 10

    def kill_all(self) -> None:
        """Kills the first process, which makes the kernel kill the rest of its namespace."""
        if self._first:
            with contextlib.suppress(psutil.NoSuchProcess):
                self._first.kill()
