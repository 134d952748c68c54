"""A process group that cannot outlive its owner."""

import contextlib
import os
import subprocess
from collections.abc import Sequence
from pathlib import Path

# `read` returns when the pipe's other end closes, which happens however the owner ends.
_WATCHDOG = """trap '' HUP INT TERM; read -r _; rm -f -- "$@"; kill -9 0"""


class ProcessGroup:
    """Processes started in this group, and theirs, end with its owner, even one killed with -9.

    It also keeps a terminal's Ctrl-C from them, so that the owner can stop them in order.
    """

    def __init__(self, remove: Sequence[Path] = (), hold: Sequence[int] = ()) -> None:
        """At the end the files in `remove` are deleted. Until then the descriptors in `hold` stay open."""
        watched, self._lifeline = os.pipe()
        self._watchdog = subprocess.Popen(
            ["/bin/sh", "-c", _WATCHDOG, "souveraine-watchdog", *remove],
            stdin=watched,
            pass_fds=hold,
            process_group=0,
        )
        os.close(watched)
        self.id = self._watchdog.pid

    def join_after_fork(self) -> None:
        os.setpgid(0, self.id)
        os.close(self._lifeline)

    def close(self) -> None:
        os.close(self._lifeline)
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._watchdog.wait(5)
