import pytest

from tests.support.stack import Stack


@pytest.fixture(scope="module")
def stack(tmp_path_factory, model_server):
    """Its passes rest only for a moment, and a token costs a millionth of a dollar."""
    env = {
        "SOUVERAINE_BIFROST__BASE_URL": model_server.url,
        "SOUVERAINE_BIFROST__DEFAULT_MODEL": "scripted",
        "SOUVERAINE_BIFROST__RETRIES": 0,
        "SOUVERAINE_BIFROST__PRICES": '{"*": {"input": 1, "output": 1}}',
        "SOUVERAINE_MEMFS__EMBEDDING": "none",
        "SOUVERAINE_CONSCIOUSNESS__PASS_RETRY_SECONDS": 0.02,
    }
    with Stack(tmp_path_factory.mktemp("spending") / "data", env) as stack:
        yield stack
