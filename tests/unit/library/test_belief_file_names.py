import pytest

from souveraine.domain.beliefs.belief import read_belief
from souveraine.errors import Invalid
from souveraine.v1.memfs_pb2 import File


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("e.txt", "e"),
        ("E.MD", "e"),
        ("e.md.txt", "e"),
        ("e.markdown", "e"),
        ("e", "e"),
        ("node.js", "node-js"),
    ],
)
def test_a_misnamed_belief_is_told_its_name(name, advice):
    with pytest.raises(Invalid, match=f"as in beliefs/{advice}.md"):
        read_belief(File(path=f"beliefs/{name}"))
