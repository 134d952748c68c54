"""Counting a sandbox's processes and their memory, through its own /proc."""

import contextlib
import re
from pathlib import Path

from souveraine_consciousness.sandbox.layout import START_SCRIPT

_HELD_KILOBYTES = re.compile(rb"^(?:RssAnon|RssShmem|VmSwap):\s*(\d+)", re.MULTILINE)


class Census:
    def __init__(self, bubblewrap_pid: int) -> None:
        self._pid = bubblewrap_pid
        self._root: Path | None = None

    def take(self) -> tuple[int, int]:
        """Processes and bytes. Both are 0 once the sandbox has ended."""
        self._root = self._root or self._find_root()
        processes = kilobytes = 0
        # Without the script there, the id has gone to a process outside.
        with contextlib.suppress(OSError):
            if self._root and (self._root / START_SCRIPT.lstrip("/")).exists():
                for process in (self._root / "proc").glob("[0-9]*"):
                    with contextlib.suppress(OSError):
                        kilobytes += sum(map(int, _HELD_KILOBYTES.findall((process / "status").read_bytes())))
                        processes += 1
        return processes, kilobytes << 10

    def _find_root(self) -> Path | None:
        import psutil

        with contextlib.suppress(psutil.Error, IndexError):
            return Path(f"/proc/{psutil.Process(self._pid).children()[0].pid}/root")
        return None
