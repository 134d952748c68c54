"""The suite's own rules: no unlisted skip in CI, and no process in a unit test."""

import os
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from tests.support.paths import ROOT
from tests.support.skips import ALLOWED_SKIPS, NO_MODEL

SKIPPING = f"""
import pytest

@pytest.fixture
def program():
    pytest.skip("no program")

def test_passes(): pass
def test_in_the_body(): pytest.skip("no program")
def test_in_a_fixture(program): pass
def test_with_a_listed_reason(): pytest.skip({NO_MODEL!r})

@pytest.mark.skipif(True, reason="no program")
def test_by_a_mark(): pass

@pytest.mark.xfail
def test_expected_to_fail(): assert False
"""
UNLISTED = ["test_in_the_body", "test_in_a_fixture", "test_by_a_mark", "test_expected_to_fail"]
STARTING = """
import contextlib, subprocess, pytest

@pytest.fixture(scope="session")
def process():
    subprocess.run(["true"])

def test_pure(): pass
def test_in_a_fixture(process): pass

def test_in_the_body():
    with contextlib.suppress(Exception):
        subprocess.run(["true"])
"""


def run_pytest(folder, files, *options, ci):
    """Gives the exit code, and each test's outcome by its name."""
    for name, text in {"pytest.ini": "[pytest]", **files}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    env = os.environ | {
        "CI": "true" if ci else "",
        "PYTHONPATH": str(ROOT),
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    }
    command = [sys.executable, "-m", "pytest", "-p", "tests.support.skips", "--junitxml=report.xml", *options]
    code = subprocess.run(command, cwd=folder, env=env, capture_output=True).returncode
    words = {"skipped": "skipped", "failure": "failed", "error": "failed"}
    cases = ElementTree.parse(folder / "report.xml").iter("testcase")
    return code, {case.get("name"): words[case[0].tag] if len(case) else "passed" for case in cases}


@pytest.mark.parametrize("options", [(), ("-p", "xdist", "--numprocesses=1")], ids=["alone", "xdist"])
def test_in_ci_only_a_listed_skip_stays_a_skip(tmp_path, options):
    code, outcomes = run_pytest(tmp_path, {"tests/e2e/models/test_it.py": SKIPPING}, *options, ci=True)
    expected = {"test_passes": "passed", "test_with_a_listed_reason": "skipped"}
    assert (code, outcomes) == (1, expected | dict.fromkeys(UNLISTED, "failed"))


def test_a_listed_reason_does_not_excuse_another_test(tmp_path):
    code, outcomes = run_pytest(tmp_path, {"test_it.py": SKIPPING}, "-k", "listed", ci=True)
    assert (code, outcomes) == (1, {"test_with_a_listed_reason": "failed"})


def test_in_ci_a_skipped_module_fails(tmp_path):
    module = "import pytest\npytest.importorskip('no_such_module')"
    assert run_pytest(tmp_path, {"test_it.py": module}, ci=True) == (2, {"test_it": "failed"})


def test_outside_ci_a_skip_stays_a_skip(tmp_path):
    skipped = dict.fromkeys([*UNLISTED, "test_with_a_listed_reason"], "skipped")
    assert run_pytest(tmp_path, {"test_it.py": SKIPPING}, ci=False) == (
        0,
        {"test_passes": "passed"} | skipped,
    )


@pytest.mark.parametrize("listed", ALLOWED_SKIPS)
def test_every_listed_skip_names_a_test_that_exists(listed):
    path, _, name = listed.partition("::")
    assert f"def {name}" in (ROOT / path).read_text() if name else (ROOT / path).is_dir()


def test_only_a_unit_test_may_not_start_a_process(tmp_path):
    files = {"unit/test_it.py": STARTING, "wider/test_other.py": STARTING.replace("test_", "test_wider_")}
    (tmp_path / "unit").mkdir()
    shutil.copy(ROOT / "tests/unit/conftest.py", tmp_path / "unit")
    _, outcomes = run_pytest(tmp_path, files, ci=False)
    assert len(outcomes) == 6
    assert {name for name in outcomes if outcomes[name] != "passed"} == {
        "test_in_a_fixture",
        "test_in_the_body",
    }
