"""A short seeded run of `scripts/faults`, and proof that its checks can fail."""

import subprocess
import sys

from tests.faults.broken.sitecustomize import environment_without
from tests.faults.checks import Inspection, once_and_in_order
from tests.faults.clients import Crowd
from tests.faults.faults import Fault, Round
from tests.faults.rig import Rig
from tests.faults.trial import endure


def test_one_fault_of_each_sort_leaves_nothing_lost_doubled_or_stuck():
    command = [sys.executable, "-m", "tests.faults", "--seed=1", "--faults=12", "--store=postgresql"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_a_server_that_repeats_tools_after_a_crash_is_found_out(tmp_path):
    with Rig(tmp_path, tmp_path, env=environment_without("tools")) as rig:
        crowd = Crowd(rig, tmp_path, seed=1)
        assert endure(rig, crowd, [Round((Fault("kill", "turn"),), "mid-call", 0, 0)]) == []
        assert any("ran 2 times" in problem for problem in Inspection(rig, crowd).tools_ran_once())


def test_what_is_lost_doubled_foreign_or_out_of_order_is_named():
    def problems(found):
        return list(once_and_in_order("it", found, attempted="abc", promised="ac"))

    assert problems("abc") == problems("ac") == problems("acb") == []
    assert problems("a") == ["it: c is lost"]
    assert problems("aac") == ["it: a is there 2 times"]
    assert problems("acx") == ["it: x should not be there"]
    assert problems("ca") == ["it: out of order"]
