"""One seeded run, in a process of its own: `python -m tests.e2e.faults.run FOLDER`.

It reads `order.json` there, and keeps `tally.json` up to date.
"""

import json
import shutil
import signal
import sys
import time
from collections import Counter
from dataclasses import asdict
from pathlib import Path

from tests.e2e.faults.broken.sitecustomize import environment_without
from tests.e2e.faults.checks.inspection import Inspection
from tests.e2e.faults.clients.workload import Workload
from tests.e2e.faults.plan import plan, seconded_in
from tests.e2e.faults.rig import Rig
from tests.e2e.faults.trial import run_trial, warm_up


def run(folder, seed, faults, store, together, without_guard):
    disk = folder / "disk"
    env = environment_without(without_guard) if without_guard else {}
    tally = {"faults": Counter(), "struck": Counter(), "done": {}, "problems": None}

    def save():
        (folder / "tally.new").write_text(json.dumps(tally))
        (folder / "tally.new").replace(folder / "tally.json")

    def report(one, in_flight):
        print(f"{time.strftime('%H:%M:%S', time.gmtime())} recovered from {one}", flush=True)
        tally["faults"].update(fault.kind for fault in one.faults)
        tally["struck"].update(dict.fromkeys(in_flight or ["nothing"], len(one.faults)))
        save()

    with Rig(folder, disk, store, seed, seconded_in(seed), env) as rig:
        save()
        workload = Workload(rig, folder, seed)
        rounds = plan(seed, faults, store, disk.is_mount(), together)
        stuck = warm_up(workload) or run_trial(rig, workload, rounds, report)
        problems = {"recovered from each fault": stuck}
        problems |= Inspection(rig, workload, **({"patience": 10} if stuck else {})).problems()
        tally |= {"problems": problems, "done": _done(rig, workload)}
        if any(problems.values()):
            _keep_evidence(folder, rig, workload)
        save()


def _done(rig, workload):
    done = {work: sum(a.acknowledged for a in client.attempts) for work, client in workload.by_work.items()}
    [(taken_over,)] = rig.stack.sql("SELECT count(*) FROM runs WHERE claims > 1")
    [(queued,)] = rig.stack.sql("SELECT count(*) FROM outbox WHERE channel_id IS NOT NULL")
    return done | {
        "calls with side effects": rig.tools.runs.total(),
        "runs that were taken over": taken_over,
        "messages to Telegram": queued,
        "repeats on Telegram": len(rig.telegram.sent) - queued,
    }


def _keep_evidence(folder, rig, workload):
    seen = {
        "attempts": [asdict(attempt) for client in workload.clients for attempt in client.attempts],
        "words": {text: asdict(word) for text, word in rig.words.items()},
        "telegram": [asdict(sent) for sent in rig.telegram.sent],
    }
    (folder / "clients.json").write_text(json.dumps(seen, indent=1))
    rig.stack.stop()
    if rig.disk.is_mount():
        shutil.copytree(rig.disk, folder / "data", symlinks=True, ignore_dangling_symlinks=True)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    run(Path(sys.argv[1]), **json.loads(Path(sys.argv[1], "order.json").read_text()))
