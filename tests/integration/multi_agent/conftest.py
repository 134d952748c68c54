from functools import partial

import pytest

from tests.support.team import Member


@pytest.fixture
def member(stack, model_server):
    return partial(Member, stack, model_server)


@pytest.fixture
def pair(member):
    return member("Ada"), member("Bo")
