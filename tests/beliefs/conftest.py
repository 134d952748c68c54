import pytest

from tests.beliefs.support import Mind


@pytest.fixture
def mind(stack, script):
    return Mind(stack, script).judges()
