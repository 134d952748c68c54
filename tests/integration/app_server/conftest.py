import contextlib

import pytest

from tests.support.sockets import Socket


@pytest.fixture
def connect(stack):
    with contextlib.ExitStack() as sockets:
        yield lambda url=stack.url: sockets.enter_context(Socket(url))


@pytest.fixture
def socket(connect):
    return connect()
