import uuid

import pytest

from tests.support.keys import ALLOWED_ORIGIN, keyed_stack, new_key


@pytest.fixture(scope="package")
def stack(tmp_path_factory, model_server):
    """In this folder, a stack that asks for keys."""
    with keyed_stack(tmp_path_factory.mktemp("keyed") / "data", model_server) as stack:
        yield stack


@pytest.fixture(scope="package")
def tight(stack):
    """The URL of a second gateway, which has low limits and allows one web origin."""
    usual = stack.env
    stack.env = usual | {
        "SOUVERAINE_LIMITS__MAX_BODY_MB": 1,
        "SOUVERAINE_LIMITS__MAX_STREAMS": 2,
        "SOUVERAINE_LIMITS__REQUESTS_PER_SECOND": 0.1,
        "SOUVERAINE_LIMITS__KEYLESS_REQUESTS_PER_SECOND": 1,
        "SOUVERAINE_LIMITS__BURST_SECONDS": 300,
        "SOUVERAINE_SERVER__CORS_ORIGINS": f'["{ALLOWED_ORIGIN.upper()}/"]',
    }
    try:
        return stack.serve("gateway").url
    finally:
        stack.env = usual


@pytest.fixture
def key(stack):
    """A new user's."""
    return new_key(stack, f"user {uuid.uuid4()}")


@pytest.fixture
def http(stack, key):
    return stack.http(key)


@pytest.fixture
def letta(stack, key):
    return stack.letta(key)
