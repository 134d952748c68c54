"""Reading a few files of a large folder does no work for the others."""

import pygit2
import pytest

from souveraine.v1 import memfs_pb2 as pb
from souveraine_memfs.content import reads
from souveraine_memfs.content.trees import Head

NAMES = [f"{number:03}.md" for number in range(100)]


@pytest.fixture
def head(tmp_path):
    """Only the files from 040 to 049 are stored, so opening any other fails."""
    git = pygit2.init_repository(tmp_path, bare=True)
    present, absent = git.create_blob(b"A note.").raw, bytes(range(20))
    entries = (b"100644 %b\0%b" % (name.encode(), present if name[1] == "4" else absent) for name in NAMES)
    notes = git.odb.write(pygit2.enums.ObjectType.TREE, b"".join(entries))
    root = git.odb.write(pygit2.enums.ObjectType.TREE, b"40000 notes\0" + notes.raw)
    return Head(None, git[root], ())


@pytest.mark.parametrize(("descending", "names"), [(False, NAMES[45:48]), (True, NAMES[43:46])])
def test_a_stretch_opens_only_its_own_files(head, descending, names):
    stretch = pb.Stretch(start="notes/045.md", descending=descending)
    listing = reads.listing(head, pb.ListRequest(recursive=True, limit=3, stretch=stretch))
    assert [(entry.path, entry.size) for entry in listing.entries] == [(f"notes/{n}", 7) for n in names]


def test_a_folder_is_opened_once_for_all_its_files(head, monkeypatch):
    opened, subtree = [], reads.subtree
    monkeypatch.setattr(reads, "subtree", lambda tree, path: opened.append(path) or subtree(tree, path))
    paths = [f"notes/{name}" for name in NAMES[40:50]]
    assert [path for path, _ in reads.blobs_at(head.tree, [*paths, "notes", "notes/absent.md"])] == paths
    assert opened == ["notes", ""]
