"""Fixtures for every test: a scripted model, and real stacks that talk to it.

Starting a stack takes seconds, so take the first of these that will do:

- `stack` is shared by all tests. Make no key on it and kill nothing in it.
- `reused_stack(**settings)` has other settings and may be crashed. It holds earlier tests' agents.
- `new_stack(**settings)` is empty, and the test's own.
"""

import contextlib
import gc
import itertools
import json
import os
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support.containers import brokers_for_shared_stack
from tests.support.model import ModelServer
from tests.support.skips import NO_OUTSIDE_DATA
from tests.support.stack import Stack, scripted_settings
from tests.support.stack_pool import StackPool
from tests.support.tools import site

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.register_profile("long", derandomize=False, deadline=None, database=None, max_examples=2_000)
settings.load_profile("seeded")

# With so many libraries loaded, Python's default of 700 spends a fifth of this process's time on collecting.
gc.set_threshold(50_000)

_FAILED = pytest.StashKey[bool]()
_log_shown_from: dict[Stack, int] = {}
"""Every live stack, and how long its log was when the current test began."""


@contextlib.contextmanager
def _managed_stack(data_dir, model_server, env, store=None):
    env = scripted_settings(model_server) | env
    env = {name: value for name, value in env.items() if value is not None}
    stack = Stack(data_dir, env, store)
    _log_shown_from[stack] = 0
    try:
        yield stack
    finally:
        del _log_shown_from[stack]
        stack.close()


def pytest_collection_modifyitems(items):
    """The longest files go first, so that no worker is left to run one alone at the end."""
    items.sort(key=lambda item: not item.nodeid.startswith("tests/integration/users/"))


def pytest_collection_finish():
    gc.freeze()


def pytest_runtest_logstart():
    for stack in _log_shown_from:
        _log_shown_from[stack] = len(stack.log_text())


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.failed:
        item.stash[_FAILED] = True
        for stack, start in _log_shown_from.items():
            report.sections.append((f"log of {stack.url}", stack.log_text()[start:][-20_000:]))
    return report


@pytest.fixture(scope="session")
def model_server():
    with ModelServer() as server:
        yield server


@pytest.fixture(scope="session")
def stack(tmp_path_factory, model_server):
    data_dir = tmp_path_factory.mktemp("stack") / "data"
    with brokers_for_shared_stack() as brokers, _managed_stack(data_dir, model_server, brokers) as stack:
        yield stack.start()


@pytest.fixture(scope="session")
def stack_pool(tmp_path_factory, model_server):
    def open_stack(env):
        return _managed_stack(tmp_path_factory.mktemp("reused") / "data", model_server, env)

    with contextlib.closing(StackPool(open_stack)) as pool:
        yield pool


@pytest.fixture
def reused_stack(request, stack_pool):
    """Borrows a running stack, which later tests with the same settings get unless this test fails."""
    with contextlib.ExitStack() as borrowed:
        yield lambda **env: borrowed.enter_context(
            stack_pool.borrow(env, has_failed=lambda: request.node.stash.get(_FAILED, False))
        )


@pytest.fixture
def crash_stack(reused_stack):
    """For killing workers: a dead one's leases end soon."""
    return reused_stack(SOUVERAINE_CONSCIOUSNESS__LEASE_SECONDS=3)


@pytest.fixture(scope="session")
def web_server():
    with site() as server:
        yield server


@pytest.fixture
def allowed_site(web_server):
    """A site with no pages yet, which `web_stack` may fetch from and takes for its SearXNG."""
    web_server.pages, web_server.seen = {}, []
    return web_server


@pytest.fixture
def web_stack(reused_stack, allowed_site):
    hosts = [f"{host}:{allowed_site.port}" for host in ("127.0.0.1", "localhost")]
    return reused_stack(
        SOUVERAINE_TOOLS__SEARXNG_URL=allowed_site.url, SOUVERAINE_NETWORK__ALLOWED_HOSTS=json.dumps(hosts)
    )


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
        pytest.skip(NO_OUTSIDE_DATA)
    return Path(path)


@pytest.fixture(scope="module")
def other_stack(tmp_path_factory, model_server):
    """A second server, to move from."""
    with _managed_stack(tmp_path_factory.mktemp("other") / "data", model_server, {}) as stack:
        yield stack.start()
