"""`scripts/faults`."""

import argparse
import os
import shutil
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from tests.e2e.faults.broken.sitecustomize import GUARDS, environment_without
from tests.support import disk
from tests.support.stores import STORES

_SHOWN_PROBLEMS = 10


def main():
    parser = argparse.ArgumentParser("scripts/faults", description="Break a server, and check what survives.")
    parser.add_argument("--seed", type=int, default=1, help="decides the faults (default: 1)")
    parser.add_argument("--faults", type=_positive, default=100, help="how many (default: 100)")
    parser.add_argument("--store", choices=STORES, default="sqlite", help="default: sqlite")
    parser.add_argument("--channels", action="store_true", help="aim half of the faults at a channel")
    parser.add_argument("--without-guard", choices=GUARDS, help="break the server, to see the checks fail")
    parser.add_argument("--folder", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.folder:
        return _run(options)
    folder = Path(tempfile.mkdtemp(prefix="souveraine-faults-"))
    (folder / "disk").mkdir()
    command = [sys.executable, "-u", "-m", __package__, *sys.argv[1:], "--folder", folder]
    if reason := disk.why_no_small_disk():
        print(f"The full disk is left out, for lack of a mount namespace: {reason}", flush=True)
    else:
        command = disk.with_small_disk(folder / "disk", 512, *command)
    # In this process's place, so that a signal meant for the run reaches it.
    return os.execvp(command[0], command)


def _positive(text):
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def _run(options):
    from tests.e2e.faults.checks import Inspection
    from tests.e2e.faults.clients import Workload
    from tests.e2e.faults.faults import plan, seconded_in
    from tests.e2e.faults.rig import Rig
    from tests.e2e.faults.trial import run_trial

    folder, began = options.folder, time.monotonic()
    small_disk = folder / "disk"
    rounds = plan(options.seed, options.faults, options.store, small_disk.is_mount(), options.channels)
    env = environment_without(options.without_guard) if options.without_guard else {}
    print(f"The server's log is {folder / 'server.log'}")
    with Rig(folder, small_disk, options.store, options.seed, seconded_in(rounds), env) as rig:
        workload = Workload(rig, folder, options.seed)
        problems = {"recovered from each fault": run_trial(rig, workload, rounds)}
        problems |= Inspection(rig, workload).problems()
        _report(rounds, rig, workload, problems)
        if failed := any(problems.values()):
            rig.stack.stop()
            shutil.copytree(small_disk, folder / "data", symlinks=True, ignore_dangling_symlinks=True)
    verdict = f"FAILED. The log and the data are kept in {folder}" if failed else "passed"
    minutes = (time.monotonic() - began) / 60
    print(f"Seed {options.seed}, {options.faults} faults on {options.store}, {minutes:.1f} min: {verdict}")
    if not failed:
        # Apart from the disk's mount point, which is in use until this process ends.
        shutil.rmtree(folder, ignore_errors=True)
    return int(failed)


def _report(rounds, rig, workload, problems):
    kinds = Counter(fault.kind for one in rounds for fault in one.faults)
    print("\nFaults:", ", ".join(f"{kind} {count}" for kind, count in kinds.most_common()))
    groups = {
        "messages": workload.chatters,
        "messages on Telegram": [workload.messenger],
        "block edits": [workload.editor],
        "pushes": [workload.pusher],
        "new agents": [workload.founder],
    }
    for name, clients in groups.items():
        attempts = [attempt for client in clients for attempt in client.attempts]
        print(f"Acknowledged {name}: {sum(attempt.acknowledged for attempt in attempts)} of {len(attempts)}")
    answered = sum(attempt.approved is not None for one in workload.speakers for attempt in one.attempts)
    [(taken_over,)] = rig.stack.sql("SELECT count(*) FROM runs WHERE claims > 1")
    [(queued,)] = rig.stack.sql("SELECT count(*) FROM outbox")
    print(f"Messages out to Telegram: {queued}, with {len(rig.telegram.sent) - queued} repeats.")
    print(f"Approvals answered: {answered}. Side effects: {rig.tools.runs.total()}.", end=" ")
    print(f"Runs that took more than one attempt: {taken_over}.\n")
    for name, found in problems.items():
        print(f"{'FAILED' if found else 'ok':7}{name}")
        for problem in found[:_SHOWN_PROBLEMS]:
            print(f"         {problem}")
        if len(found) > _SHOWN_PROBLEMS:
            print(f"         and {len(found) - _SHOWN_PROBLEMS} more")


sys.exit(main())
