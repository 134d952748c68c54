import pytest

from tests.support.tools import ToolAgent, site


@pytest.fixture
def tool_agent(stack, script):
    return ToolAgent(stack, script)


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
