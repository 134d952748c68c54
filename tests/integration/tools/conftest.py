import pytest

from tests.support.tools import Hands, site


@pytest.fixture
def hands(stack, script):
    return Hands(stack, script)


@pytest.fixture
def open_site():
    with site() as server:
        yield server


@pytest.fixture
def closed_site():
    """No setting allows it, so nothing may reach it."""
    with site() as server:
        yield server
        assert server.seen == []
