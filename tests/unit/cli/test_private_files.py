import pytest

from souveraine.errors import Unavailable
from souveraine_cli.common.files import write_private


def test_a_write_that_fails_leaves_no_copy_of_the_text(tmp_path):
    (taken := tmp_path / "secret").mkdir()
    with pytest.raises(Unavailable, match="cannot write"):
        write_private(taken, "hunter2")
    assert list(tmp_path.iterdir()) == [taken]
