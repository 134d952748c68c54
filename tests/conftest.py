"""Fixtures for every test: a scripted model, and real stacks that talk to it."""

import contextlib
import itertools
import os
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support.containers import brokers_for_shared_stack
from tests.support.model import ModelServer
from tests.support.stack import Stack

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.register_profile("long", derandomize=False, deadline=None, database=None, max_examples=2_000)
settings.load_profile("seeded")

_log_shown_from: dict[Stack, int] = {}
"""Every live stack, and how long its log was when the current test began."""


@contextlib.contextmanager
def _managed_stack(data_dir, model_server, env, store=None):
    defaults = {
        "SOUVERAINE_BIFROST__BASE_URL": model_server.url,
        "SOUVERAINE_BIFROST__DEFAULT_MODEL": "scripted",
        "SOUVERAINE_MEMFS__EMBEDDING": "none",
    }
    env = {name: value for name, value in (defaults | env).items() if value is not None}
    stack = Stack(data_dir, env, store)
    _log_shown_from[stack] = 0
    try:
        yield stack
    finally:
        del _log_shown_from[stack]
        stack.close()


def pytest_runtest_logstart():
    for stack in _log_shown_from:
        _log_shown_from[stack] = len(stack.log_text())


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.failed:
        for stack, start in _log_shown_from.items():
            report.sections.append((f"log of {stack.url}", stack.log_text()[start:][-20_000:]))
    return report


@pytest.fixture(scope="session")
def model_server():
    with ModelServer() as server:
        yield server


@pytest.fixture(scope="session")
def stack(tmp_path_factory, model_server):
    """Shared by the session: make no key on it and kill nothing in it. `new_stack` is for that."""
    data_dir = tmp_path_factory.mktemp("stack") / "data"
    with brokers_for_shared_stack() as brokers, _managed_stack(data_dir, model_server, brokers) as stack:
        yield stack.start()


@pytest.fixture
def new_stack(tmp_path, model_server):
    """Starts a stack of the test's own. Keywords are variables by their full names; None unsets one."""
    numbers = itertools.count()
    with contextlib.ExitStack() as stacks:

        def make(start=True, store=None, **env):
            data_dir = tmp_path / f"data{next(numbers)}"
            stack = stacks.enter_context(_managed_stack(data_dir, model_server, env, store))
            return stack.start() if start else stack

        yield make


@pytest.fixture
def script(model_server):
    return model_server.script()


@pytest.fixture
def letta(stack):
    with stack.letta() as client:
        yield client


@pytest.fixture
def http(stack):
    with stack.http() as client:
        yield client


@pytest.fixture
def agent(letta, script):
    return letta.agents.create(model=script.handle)


@pytest.fixture(scope="session")
def shared_dir():
    if not (path := os.environ.get("SOUVERAINE_TEST_SHARED")):
        pytest.skip("needs outside data: set SOUVERAINE_TEST_SHARED to its folder")
    return Path(path)


@pytest.fixture(scope="session")
def other_stack(tmp_path_factory, model_server):
    """A second server, to move from."""
    with _managed_stack(tmp_path_factory.mktemp("other") / "data", model_server, {}) as stack:
        yield stack.start()
