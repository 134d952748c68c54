import pytest

from tests.support.openai_client import Chat, client_for


@pytest.fixture
def client(stack):
    with client_for(stack) as client:
        yield client


@pytest.fixture
def chat(client, agent):
    return Chat(client, agent)
