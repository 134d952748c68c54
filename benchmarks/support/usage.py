"""What a stack's processes use, by name. The model's process is not among them."""

import contextlib
import time
from collections import Counter

import psutil

from tests.support.waiting import wait_until


def _by_name(stack, measure):
    names = {pid: name for name, pid in stack.pids().items()}
    totals = Counter()
    for process in stack.processes():
        with contextlib.suppress(psutil.NoSuchProcess):
            totals[names.get(process.pid, "up")] += measure(process)
    return totals


def cpu_seconds(stack):
    """User and system time, with that of children that have ended."""
    return _by_name(stack, lambda process: sum(process.cpu_times()[:4]))


def pss_megabytes(stack):
    """Proportional set size, which counts a shared page once. Linux only."""
    return _by_name(stack, lambda process: process.memory_full_info().pss / 1e6)


def wait_until_idle(stack, timeout=300):
    """Until the stack uses under a tenth of a core, so that the work behind the replies is counted."""

    def idle():
        before = cpu_seconds(stack).total()
        time.sleep(0.5)
        return cpu_seconds(stack).total() - before < 0.05

    wait_until(idle, timeout)
