import pytest

from tests.support.passes import agent_with


@pytest.fixture
def agent(letta, script):
    """With no pass that would add to its audit or its usage."""
    return agent_with(letta, script)
