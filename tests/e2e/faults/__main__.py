"""`scripts/faults`: starts seeded runs side by side, and sums them up."""

import argparse
import json
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path

from tests.e2e.faults.broken.sitecustomize import GUARDS
from tests.support import disk
from tests.support.stores import STORES

_SHOWN_PROBLEMS = 10
_PROGRESS_SECONDS = 30
_TABLES = {"faults": "Faults", "struck": "Faults that struck during", "done": "Acknowledged or counted"}


class Run:
    def __init__(self, folder, has_small_disk, **order):
        self.store, self.folder = order["store"], folder / f"{order['store']}-{order['seed']}"
        self.name = f"--seed {order['seed']} --faults {order['faults']} --store {self.store}"
        self.name += f" --together {order['together']}"
        (self.folder / "disk").mkdir(parents=True)
        (self.folder / "order.json").write_text(json.dumps(order))
        command = [sys.executable, "-m", f"{__package__}.run", self.folder]
        if has_small_disk:
            command = disk.with_small_disk(self.folder / "disk", 512, *command)
        with (self.folder / "rounds.log").open("wb") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log)

    @property
    def has_ended(self):
        return self.process.poll() is not None

    @property
    def tally(self):
        file = self.folder / "tally.json"
        return json.loads(file.read_text()) if file.exists() else {}

    @property
    def problems(self):
        """By check, once it has ended."""
        log = (self.folder / "rounds.log").read_text(errors="replace")
        return self.tally.get("problems") or {"the run came to its end": [log[-3000:]]}


def main():
    options, began = _options(), time.monotonic()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    if reason := disk.why_no_small_disk():
        print(f"The full disk is left out, for lack of a mount namespace: {reason}")
    folder = Path(tempfile.mkdtemp(prefix="souveraine-faults-"))
    print(f"Each run's logs are in {folder}", flush=True)
    stores, runs = STORES if options.store == "both" else [options.store], []
    try:
        for number in range(options.runs):
            order = {"seed": options.seed + number, "store": stores[number % len(stores)]}
            order["faults"] = len(range(number, options.faults, options.runs))
            order["together"] = options.together
            runs.append(run := Run(folder, not reason, without_guard=options.without_guard, **order))
            # Until its server holds its ports, which the next run could otherwise choose too.
            while not (run.tally or run.has_ended):
                time.sleep(0.2)
        _follow(runs, options.faults, began)
    finally:
        for run in runs:
            run.process.terminate()
        for run in runs:
            run.process.wait()
    _print_tables(runs, stores)
    failed = [run for run in runs if any(run.problems.values())]
    for check in runs[0].problems:
        print(f"{'FAILED' if any(run.problems.get(check) for run in runs) else 'ok':7}{check}")
    print(f"\n{_progress(runs, options.faults, began)}:", "FAILED" if failed else "passed")
    for run in runs:
        _print_problems(run) if run in failed else shutil.rmtree(run.folder, ignore_errors=True)
    if not failed:
        shutil.rmtree(folder, ignore_errors=True)
    return int(bool(failed))


def _options():
    parser = argparse.ArgumentParser("scripts/faults", description="Break a server, and check what survives.")
    parser.add_argument("--seed", type=int, default=1, help="decides the first run's faults (default: 1)")
    parser.add_argument("--faults", type=_positive, default=100, help="how many in all (default: 100)")
    parser.add_argument("--store", choices=[*STORES, "both"], default="sqlite", help="default: sqlite")
    parser.add_argument("--runs", type=_positive, default=1, help="servers side by side (default: 1)")
    parser.add_argument("--together", type=_positive, default=4, help="most faults at once (default: 4)")
    parser.add_argument("--without-guard", choices=GUARDS, help="break the server, to see the checks fail")
    options = parser.parse_args()
    if options.store == "both" and options.runs < 2:
        parser.error("--store both needs --runs 2 or more")
    return options


def _positive(text):
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def _follow(runs, total, began):
    going, due = list(runs), time.monotonic() + _PROGRESS_SECONDS
    while going:
        time.sleep(0.2)
        for run in [run for run in going if run.has_ended]:
            going.remove(run)
            print(f"{run.name}: {'FAILED' if any(run.problems.values()) else 'passed'}", flush=True)
        if time.monotonic() > due:
            due += _PROGRESS_SECONDS
            print(_progress(runs, total, began), flush=True)


def _progress(runs, total, began):
    done = sum(sum(run.tally.get("faults", {}).values()) for run in runs)
    return f"{done} of {total} faults after {(time.monotonic() - began) / 60:.1f} min"


def _print_tables(runs, stores):
    for key, title in _TABLES.items():
        rows = defaultdict(Counter)
        for run in runs:
            for name, count in run.tally.get(key, {}).items():
                rows[name][run.store] += count
        print(f"\n{title:28}", *(f"{store:>10}" for store in stores))
        for name in sorted(rows, key=str.lower):
            print(f"  {name:26}", *(f"{rows[name][store]:10}" for store in stores))
    print()


def _print_problems(run):
    print(f"\n{run.name} failed. Its logs and data are kept in {run.folder}")
    for check, found in run.problems.items():
        for problem in found[:_SHOWN_PROBLEMS]:
            print(f"  {check}: {problem}")
        if len(found) > _SHOWN_PROBLEMS:
            print(f"  {check}: and {len(found) - _SHOWN_PROBLEMS} more")


sys.exit(main())
