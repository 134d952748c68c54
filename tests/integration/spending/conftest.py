import pytest


@pytest.fixture
def stack(reused_stack):
    """Its passes rest only for a moment, and a token costs a millionth of a dollar."""
    return reused_stack(
        SOUVERAINE_BIFROST__RETRIES=0,
        SOUVERAINE_BIFROST__PRICES='{"*": {"input": 1, "output": 1}}',
        SOUVERAINE_CONSCIOUSNESS__PASS_RETRY_SECONDS=0.02,
    )
