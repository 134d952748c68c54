import pytest

from tests.support.synapse import real_synapse


@pytest.fixture(scope="package")
def synapse():
    with real_synapse() as url:
        yield url
