import contextlib
import uuid

import pytest

from tests.support.providers import PROVIDERS


@pytest.fixture
def stack(reused_stack):
    """Not the common one, since providers that are added show in every list of models."""
    return reused_stack()


@pytest.fixture
def connect(stack):
    """Starts a mock and adds it as an operator would, with only its address, key and format."""
    operator = stack.operator()
    with contextlib.ExitStack() as held:

        def make(kind, **changes):
            mock = held.enter_context(PROVIDERS[kind](**changes))
            mock.name = f"{kind}-{uuid.uuid4().hex[:6]}"
            body = {"name": mock.name, "base_url": mock.url, "api_key": mock.api_key, "format": mock.format}
            operator.post("/v1/providers", json=body).raise_for_status()
            held.callback(operator.delete, f"/v1/providers/{mock.name}")
            mock.handle = f"{mock.name}/{mock.model}"
            return mock

        yield make
