from hypothesis import given
from hypothesis import strategies as st

from souveraine.core.block_labels import storable_label
from souveraine.domain.blocks import path_of
from souveraine_gateway.schemas.blocks import shareable
from souveraine_memfs.content.paths import check_file_path

ODD_LABELS = [
    *(
        "/notes/today",
        "notes/today",
        "/.directory",
        "../outside",
        "a//b/",
        "C:\\temp",
        "two\nlines",
        ".git/x",
    ),
    *(
        "system/persona",
        "/MEMORY",
        "/memory_filesystem",
        "é" * 250,
        "x/" * 20 + "y",
        "...",
        "",
        "n",
        "n.md/x",
    ),
]


@given(st.text("ab/\\. \n:~1é", max_size=40) | st.text(max_size=1024) | st.sampled_from(ODD_LABELS))
def test_every_label_has_a_path(label):

    stored = storable_label(label)
    check_file_path(path_of(stored))
    assert shareable(stored) == stored == storable_label(stored)
