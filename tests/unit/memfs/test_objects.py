"""The trees that memfs makes are those that libgit2 would make."""

import pygit2
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pygit2.enums import FileMode

from souveraine_memfs.content.objects import edited_tree, object_id

# These sort just before and after a slash.
NAMES = st.text("a -.0é", max_size=2).map("a".__add__)
MODES = st.sampled_from([FileMode.BLOB, FileMode.BLOB_EXECUTABLE, FileMode.TREE])


@pytest.fixture(scope="module")
def git(tmp_path_factory):
    return pygit2.init_repository(tmp_path_factory.mktemp("objects"), bare=True)


@given(st.dictionaries(NAMES, MODES), st.dictionaries(NAMES, st.none() | MODES), st.integers(0, 200))
def test_an_edited_tree_has_the_id_that_libgit2_gives_it(git, before, edits, number):
    blob, folder = git.create_blob(b"%d" % number), git.TreeBuilder().write()

    def entry(mode):
        return mode and (mode, folder if mode == FileMode.TREE else blob)

    def tree(modes):
        builder = git.TreeBuilder()
        for name, mode in modes.items():
            if mode:
                builder.insert(name, entry(mode)[1], mode)
        return builder.write()

    base = git[tree(before)] if before else None
    data = edited_tree(base, {name: entry(mode) for name, mode in edits.items()})
    assert object_id("tree", data) == tree(before | edits)
