import pytest

from tests.support.beliefs import BeliefAgent


@pytest.fixture
def belief_agent(stack, script):
    return BeliefAgent(stack, script).judges()
