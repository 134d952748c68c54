"""The script that the sandbox runs: `start.py PROGRAM [FOLDER OF PACKAGES ...]`."""

import importlib
import json
import os
import site
import sys
import tempfile

PRINTED_BYTES = 10_000


def main() -> None:
    program, *packages = sys.argv[1:]
    # After the standard library, and before the interpreter's own packages.
    first = next((n for n, path in enumerate(sys.path) if path.endswith("-packages")), len(sys.path))
    sys.path[first:first] = packages
    sys.path.append(__file__.rpartition("/souveraine_consciousness/")[0])
    site.setquit()  # Gives `exit`, which `python -S` lacks.
    job = json.load(sys.stdin)
    with os.fdopen(os.dup(1), "w") as channel, tempfile.TemporaryFile() as printed:
        os.dup2(printed.fileno(), 1)
        report = importlib.import_module(f"souveraine_consciousness.common.python.inside.{program}").main(job)
        most = job.get("printed_bytes", PRINTED_BYTES)
        report["stdout"] = os.pread(printed.fileno(), most, 0).decode(errors="replace")
        if (more := os.fstat(printed.fileno()).st_size - most) > 0:
            report["stdout"] += f"\n[{more} bytes left out]"
        json.dump(report, channel)
    # Threads that the code left running do not hold its result back.
    os._exit(0)


if __name__ == "__main__":
    main()
