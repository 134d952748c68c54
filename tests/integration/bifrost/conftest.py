import pytest

from tests.support.bifrost import free_port, running_bifrost
from tests.support.model import ModelServer


@pytest.fixture(scope="module")
def provider():
    with ModelServer() as server:
        yield server


@pytest.fixture(scope="module")
def bifrost(provider, tmp_path_factory):
    """One scripted server behind several providers, each with its own settings."""
    origin = provider.url.removesuffix("/v1")
    config = f"""
        base_url = "{provider.url}"
        api_key = "sk-very-secret"
        tiers.fast = "bare/scripted"
        providers.bare = {{ base_url = "{origin}", api_key = "sk-other" }}
        providers.slash = {{ base_url = "{origin}/", context_window = 50000 }}
        providers.both = {{ base_url = "{origin}/v1/", max_tokens_parameter = "max_completion_tokens" }}
        providers.astray = {{ base_url = "{origin}/nowhere" }}
        providers.down = {{ base_url = "http://127.0.0.1:{free_port()}" }}
        providers.one = {{ base_url = "{origin}", slots = 1 }}
        providers.two = {{ base_url = "{origin}", slots = 2 }}
        providers.json = {{ base_url = "{origin}", tool_calling = "json" }}
        providers.native = {{ base_url = "{origin}", tool_calling = "native" }}
    """
    with running_bifrost(tmp_path_factory.mktemp("bifrost"), config) as client:
        yield client


@pytest.fixture
def model(provider):
    return provider.script()
