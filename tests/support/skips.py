"""A pytest plugin: when `CI` is set, a skipped test fails, unless it is listed here with its reason."""

import os

import pytest

NO_OUTSIDE_DATA = "needs outside data: set SOUVERAINE_TEST_SHARED to its folder"
NO_MODEL = "huggingface.co does not offer the model here"

ALLOWED_SKIPS = {
    # Letta's sample agents and recorded answers are not ours to keep in the repository.
    "tests/integration/transfer/test_agent_files.py::test_every_published_sample_": NO_OUTSIDE_DATA,
    "tests/e2e/cli/test_migrate.py::test_lettas_recorded_lists_pair_up": NO_OUTSIDE_DATA,
    # A mirror carries only some models, and CI cannot add one.
    "tests/e2e/models/": NO_MODEL,
}
"""The start of a test's id, and the only reason for which it may be skipped."""


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return _failed_unless_allowed((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return _failed_unless_allowed((yield))


def _failed_unless_allowed(report):
    if not (report.skipped and os.environ.get("CI")):
        return report
    if hasattr(report, "wasxfail"):
        reason = f"expected to fail: {report.wasxfail}"
        del report.wasxfail  # With it, pytest would not count the failure.
    else:
        reason = report.longrepr[2].removeprefix("Skipped: ")
    if not any(report.nodeid.startswith(test) and reason == why for test, why in ALLOWED_SKIPS.items()):
        report.outcome = "failed"
        advice = "Have .ci/run provide what it needs, or list it in tests/support/skips.py."
        report.longrepr = f"Skipped in CI: {reason}\n{advice}"
    return report
