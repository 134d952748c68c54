"""How long `souveraine --help` takes. The target is 300 ms.

Run from the checkout: .venv/bin/python -m benchmarks.cli
"""

import os
import resource
import statistics
import subprocess
import sys
import time
from pathlib import Path

RUNS = 15


def measure(command):
    """Milliseconds on the clock and of CPU."""
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    elapsed, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    return 1000 * elapsed, 1000 * (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)


def main():
    # An installed package has its bytecode, so let the first run write it.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    for name, command in [
        ("souveraine --help", [Path(sys.executable).with_name("souveraine"), "--help"]),
        ("Python alone", [sys.executable, "-c", "pass"]),
    ]:
        clock, cpu = map(statistics.median, zip(*(measure(command) for _ in range(RUNS)), strict=True))
        print(f"{name}: {clock:.0f} ms, with {cpu:.0f} ms of CPU (medians of {RUNS} runs)")


if __name__ == "__main__":
    main()
