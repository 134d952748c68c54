import pytest

from tests.support.beliefs import Mind


@pytest.fixture
def mind(stack, script):
    return Mind(stack, script).judges()
