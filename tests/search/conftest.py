import pytest

from tests.search.helpers import Memory


@pytest.fixture
def memory(http, script):
    return Memory(http, model=script.handle)
