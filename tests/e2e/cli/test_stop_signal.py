"""A stop signal ends the supervisor, whatever it interrupts."""

import subprocess
import sys

SIGNALLED_IN_A_FINALIZER = """
import pathlib, signal, sys
from souveraine_cli.supervisor.monitor import ProcessMonitor, exit_on_signal
from souveraine_cli.supervisor.process_group import ProcessGroup

class Finalized:
    def __del__(self):
        signal.raise_signal(signal.SIGTERM)

signal.signal(signal.SIGTERM, exit_on_signal)
monitor = ProcessMonitor(pathlib.Path(sys.argv[1]), ProcessGroup())
monitor.chores.append(Finalized)
monitor.keep_running()
"""


def test_a_signal_that_interrupts_a_finalizer_is_not_lost(tmp_path):
    command = [sys.executable, "-c", SIGNALLED_IN_A_FINALIZER, tmp_path]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert "Exception ignored" in ended.stderr
    assert ended.returncode == 0
