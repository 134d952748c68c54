import pytest

from tests.support.aster import Watch


@pytest.fixture
def watch(stack, agent):
    return Watch(stack, agent)


@pytest.fixture
def say(letta, agent, watch):
    """One exchange, and Aster's pass over it."""

    def say(text):
        letta.agents.messages.create(agent.id, input=text)
        watch.settled()

    return say
