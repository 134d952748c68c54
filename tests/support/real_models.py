import pytest
from huggingface_hub import file_exists

from tests.support.skips import NO_MODEL


def offered(size):
    """The repository of a SmolLM2. A mirror of huggingface.co may lack it, and then the test is skipped."""
    repository = f"HuggingFaceTB/SmolLM2-{size}-Instruct"
    if not file_exists(repository, "config.json"):
        pytest.skip(NO_MODEL)
    return repository
