"""A short seeded run of `scripts/faults`, and proof that its checks can fail."""

import subprocess
import sys

from tests.e2e.faults.broken.sitecustomize import environment_without
from tests.e2e.faults.checks.inspection import Inspection
from tests.e2e.faults.clients.workload import Workload
from tests.e2e.faults.faults import Fault
from tests.e2e.faults.plan import Round
from tests.e2e.faults.rig import Rig
from tests.e2e.faults.trial import run_trial


def test_one_fault_of_each_sort_leaves_nothing_lost_doubled_stuck_or_brought_back():
    command = [sys.executable, "-m", "tests.e2e.faults", "--seed=1", "--faults=12", "--store=postgresql"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_a_server_that_repeats_tools_after_a_crash_is_found_out(tmp_path):
    with Rig(tmp_path, tmp_path, env=environment_without("tools")) as rig:
        workload = Workload(rig, tmp_path, seed=1)
        assert run_trial(rig, workload, [Round((Fault("kill", "turn"),), "mid-call", {"chat": 0}, 0)]) == []
        assert any("ran 2 times" in problem for problem in Inspection(rig, workload).tools_ran_once())
