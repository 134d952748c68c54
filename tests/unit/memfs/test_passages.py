"""Reading a passage's file."""

import pytest
import yaml

from souveraine.domain.ids import new_id
from souveraine.v1 import memfs_pb2 as pb
from souveraine_memfs.content import passages
from souveraine_memfs.content.draft import Draft
from souveraine_memfs.content.edits import apply_changes
from souveraine_memfs.search.chunks import chunks_of

TIME = "created_at: '1970-01-01T00:01:00+00:00'\n"


def test_passages_that_differ_only_in_time_and_text_cost_one_parse(monkeypatch):
    shared = {"tags": [new_id("tag")], "metadata": '{"page": 3}'}
    given = [pb.Passage(id=new_id("passage"), text=f"Fact {n}", created_at=n, **shared) for n in range(20)]
    draft = Draft(None)
    apply_changes(draft, pb.ACTOR_USER, [passages.to_change(each) for each in given])
    parsed, load = [], yaml.load
    monkeypatch.setattr(yaml, "load", lambda source, loader: parsed.append(source) or load(source, loader))
    assert [passages.find(draft, each.id, "") for each in given] == given
    chunks = [chunk for path, content in draft.written() for chunk in chunks_of(path, content)]
    assert sorted((chunk.time, chunk.text) for chunk in chunks) == [(p.created_at, p.text) for p in given]
    assert len(parsed) == 1


@pytest.mark.parametrize(
    ("header", "tags"),
    [(f"description: Mine\n{TIME}", []), (f"{TIME}tags:\n- a\n", ["a"])],
)
def test_a_header_written_by_hand_is_read(header, tags):
    passage = passages.to_passage("passage-1", f"---\n{header}---\nFact".encode())
    assert passage == pb.Passage(id="passage-1", text="Fact", tags=tags, created_at=60)


def test_a_broken_header_stays_whole_in_the_text():
    content = f"---\ndescription: Mine\ntags: [a\n{TIME}---\nFact"
    assert passages.to_passage("passage-1", content.encode()).text == content
