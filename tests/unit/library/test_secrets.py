import pytest

from souveraine.errors import Unavailable
from souveraine.runtime.secrets import seal, unseal
from souveraine.settings import Settings


def test_a_sealed_secret_needs_the_secret_that_sealed_it():
    sealed = seal(Settings(cluster={"secret": "old"}), "tøken", "git")
    assert unseal(Settings(cluster={"secret": "new", "sealing_secret": "old"}), sealed, "git") == "tøken"
    with pytest.raises(Unavailable, match="sealing_secret"):
        unseal(Settings(cluster={"secret": "new"}), sealed, "git")
