from datetime import UTC

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from souveraine.core.memory.retries import retry_on_conflict
from souveraine.domain.facts import editing, lines
from souveraine.domain.facts.book import FactBook
from souveraine.errors import Conflict
from souveraine.v1.memfs_pb2 import File

HUMAN = "system/human.md"
DAY = 86_400


def reread(book):
    bodies = {path: file.body for path, file in book.files.items()}
    bodies |= {change.path: change.write for change in book.changes()}
    return FactBook(File(path=path, body=body) for path, body in bodies.items())


@settings(derandomize=True, max_examples=50, deadline=None)
@given(
    st.sampled_from(["- [2020-01-01] Lives in Graz.\n", "* Lives in Graz.\r\n", "Lives in Graz.\n"]),
    st.lists(st.sampled_from(["Linz", "Wels", "Steyr", "Enns"]), min_size=1, unique=True),
    st.sampled_from([0, DAY]),
)
def test_undoing_each_correction_leaves_the_file_as_it_was(line, towns, pause):
    body = f"# Home\n{line}- Keeps bees.\n"
    book, texts = FactBook([File(path=HUMAN, body=body)]), [f"Lives in {t}." for t in ("Graz", *towns)]
    for step, text in enumerate(texts[1:]):
        editing.correct(book, lines.id_of(texts[step]), text, 2e9 + step * pause, UTC)
        book = reread(book)
    while len(texts) > 1:
        assert editing.undo(book, lines.id_of(texts.pop())) == texts[-1:]
        book = reread(book)
    assert book.body(HUMAN) == body
    assert [fact.status for fact in book.facts] == ["active", "active"]


def test_a_correction_that_goes_back_and_forth_is_undone_one_step():
    book = FactBook([File(path=HUMAN, body="- [2020-01-01] A\n")])
    for old, new in ("AB", "BA", "AB"):
        editing.correct(book, lines.id_of(old), new, 2e9, UTC)
        book = reread(book)
    assert editing.undo(book, lines.id_of("B")) == ["A"]
    assert [fact.text for fact in book.facts if fact.is_current] == ["A"]


def test_a_lost_race_is_tried_again_and_a_refused_edit_is_not():
    books = []

    @retry_on_conflict
    def correct():
        books.append(FactBook([File(path=HUMAN, body="- A\n- B\n")]))
        if len(books) == 1:
            raise Conflict(f"{HUMAN} has changed since it was read")
        editing.correct(books[-1], lines.id_of("A"), "B", 2e9, UTC)

    with pytest.raises(Conflict, match="says that already"):
        correct()
    assert len(books) == 2
