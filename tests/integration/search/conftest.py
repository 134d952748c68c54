import pytest

from tests.support.search import Memory


@pytest.fixture
def memory(http, script):
    return Memory(http, model=script.handle)
