"""Fails a unit test that starts a process, so that this tier stays quick."""

import contextlib

import pytest

_STARTERS = ["subprocess.Popen.__init__", "os.fork", "os.forkpty", "os.posix_spawn", "os.system"]


def _refuse(*_arguments, **_options):
    pytest.fail("A unit test starts no process. Move this one to tests/integration.")


@contextlib.contextmanager
def _without_processes():
    with pytest.MonkeyPatch.context() as patch:
        for name in _STARTERS:
            patch.setattr(name, _refuse)
        yield


# Pytest calls these two only for tests in this folder. Teardown is exempt: it ends other tiers' fixtures.
@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup():
    with _without_processes():
        return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    with _without_processes():
        return (yield)
