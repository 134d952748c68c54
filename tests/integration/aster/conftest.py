import pytest

from tests.support.aster import AsterState


@pytest.fixture
def aster_state(stack, agent):
    return AsterState(stack, agent)


@pytest.fixture
def say(letta, agent, aster_state):
    """One exchange, and Aster's pass over it."""

    def say(text):
        letta.agents.messages.create(agent.id, input=text)
        aster_state.settled()

    return say
