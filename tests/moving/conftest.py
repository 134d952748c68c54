import pytest

from tests.conftest import _managed_stack


@pytest.fixture(scope="session")
def other_stack(tmp_path_factory, model_server):
    """A second server, to move from."""
    with _managed_stack(tmp_path_factory.mktemp("other") / "data", model_server, {}) as stack:
        yield stack.start()
