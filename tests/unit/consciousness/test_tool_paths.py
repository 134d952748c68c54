import posixpath

from hypothesis import given
from hypothesis import strategies as st

from souveraine.core.workspace.paths import leaves, relative


@given(st.lists(st.sampled_from(["", ".", "..", "a", "..b", "workspace"]), max_size=8).map("/".join))
def test_a_path_is_either_marked_as_leaving_or_is_the_place_that_bash_would_mean(path):
    if not leaves(inside := relative(path)):
        assert ".." not in inside.split("/")
        assert posixpath.normpath(f"/workspace/{inside}") == posixpath.normpath(
            posixpath.join("/workspace", path)
        )
