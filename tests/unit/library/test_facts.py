from datetime import UTC, date, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from souveraine.domain.facts import lines, room
from souveraine.domain.facts.book import FactBook
from souveraine.domain.facts.operations import Operation, apply
from souveraine.errors import Forbidden, Invalid
from souveraine.v1.memfs_pb2 import File, Frontmatter

HUMAN = "system/human.md"
TODAY = date(2030, 3, 20)


class Memory:
    """Files that are read anew for each operation, as after a commit."""

    def __init__(self, human="", limit=0, **fields):
        self.files = {HUMAN: File(path=HUMAN, body=human, frontmatter=Frontmatter(limit=limit), **fields)}

    @property
    def book(self):
        return FactBook(self.files.values())

    def do(self, kind, text="", *old, day=6, spare=None, **fields):
        book, at = self.book, datetime(2030, 3, day, 12, tzinfo=UTC).timestamp()
        targets = [*map(lines.id_of, old)]
        outcome = apply(book, Operation(kind=kind, text=text, targets=targets, stated_at=at, **fields), UTC)
        room.fit(book, spare, TODAY)
        for change in book.changes():
            self.files.setdefault(change.path, File(path=change.path)).body = change.write
        return outcome

    def texts(self, status="active"):
        return [fact.text for fact in self.book.facts if fact.status == status]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("The user is single.", "The user is married."),
        ("用户住在成都。", "用户住在杭州。"),
        ("The rent is $900.", "The rent is €900."),
        ("18 C suits the freezer.", "-18 C suits the freezer."),
    ],
)
def test_a_replaced_fact_is_retired_with_its_dates_and_source(old, new):
    memory = Memory()
    memory.do("add", old, source="message-1")
    assert memory.do("replace", new, old, day=9, source="message-2") == f"Corrected in {HUMAN}: {new}"
    assert memory.files[HUMAN].body == f"- [2030-03-09] {new}\n"
    current, retired = memory.book.facts
    assert (retired.text, retired.day, retired.outdated_since) == (old, "2030-03-06", "2030-03-09")
    assert (retired.record.sources, current.record.sources) == (("message-1",), ("message-2",))
    assert current.record.earlier == (retired.id,)


def test_a_fact_that_is_made_more_exact_is_not_called_untrue():
    memory, old, new = Memory(), "The user has a van.", "The user has a blue van."
    memory.do("add", old, source="message-1")
    assert memory.do("merge", new, old, day=9, source="message-2") == f"Saved to {HUMAN}: {new}"
    assert memory.files[HUMAN].body == f"- [2030-03-09] {new}\n"
    assert memory.book.facts[0].record.sources == ("message-1", "message-2")
    assert not memory.book.outdated
    assert memory.do("replace", "The user has no van.", new, day=8) == ""
    with pytest.raises(Invalid, match="two facts or more"):
        memory.do("merge", "The user drives.", new)


def test_a_core_fact_that_found_no_room_enters_once_there_is_some():
    memory = Memory(limit=60)
    for text in ("Is called Sam.", "Speaks Welsh.", "Is allergic to nuts."):
        memory.do("add", text, importance="core")
    assert memory.texts("archived") == ["Is allergic to nuts."]
    memory.files[HUMAN].frontmatter.limit = 100
    memory.do("add", "Likes jazz.", importance="low")
    assert memory.texts("archived") == ["Likes jazz."]
    assert "Is allergic to nuts." in memory.texts()


def test_a_fact_that_no_model_rated_does_not_give_way_to_later_ones():
    memory = Memory(limit=70)
    for text in ("Is allergic to nuts.", "Has a red mug.", "Has a blue mug."):
        memory.do("add", text, importance=None)
    assert memory.texts("archived") == ["Has a blue mug."]


def test_a_persons_line_is_rewritten_in_its_place_and_style():
    memory = Memory("\ufeff# Sam\r\n* Mother in Graz, diabetic.\r\nLikes tea")
    memory.do("replace", "Mother in Linz, diabetic.", "Mother in Graz, diabetic.")
    memory.do("add", "Rows.")
    body = "\ufeff# Sam\r\n* Mother in Linz, diabetic.\r\nLikes tea\n- [2030-03-06] Rows.\n"
    assert memory.files[HUMAN].body == body


@pytest.mark.parametrize(
    "operation", [("add", "C"), ("replace", "C", "A"), ("retire", "", "A"), ("merge", "C", "A", "B")]
)
def test_a_repeat_changes_nothing(operation):
    memory = Memory("- [2030-01-01] A\n- [2030-01-01] B\n")
    assert memory.do(*operation)
    before = memory.book.facts
    assert (memory.do(*operation), memory.book.facts) == ("", before)


def test_an_older_statement_never_overrules_a_newer_one():
    memory = Memory("Has a cat.\n")
    memory.do("add", "Lives in Linz.", day=9)
    assert not memory.do("replace", "Lives in Graz.", "Lives in Linz.", day=2, from_history=True)
    assert not memory.do("add", "Lives in Graz.", day=3, from_history=True)
    assert not memory.do("retire", "", "Has a cat.", day=15, from_history=True)
    assert (memory.texts(), memory.texts("retired")) == (["Has a cat.", "Lives in Linz."], ["Lives in Graz."])
    memory.do("replace", "Lives in Graz.", "Lives in Linz.", day=12, from_history=True)
    assert memory.texts() == ["Has a cat.", "Lives in Graz."]


def test_what_cannot_be_done_says_why():
    with pytest.raises(Invalid, match="changed or removed"):
        Memory("A\n").do("replace", "C", "B")
    with pytest.raises(Invalid, match="own line"):
        Memory("A\nB\n").do("merge", "C", "A", "B")
    with pytest.raises(Invalid, match="2000 characters"):
        Memory().do("add", "x" * 2001)
    with pytest.raises(Forbidden, match="read-only"):
        Memory(protected=True).do("add", "A")


def test_trivia_go_to_the_archive_and_core_facts_stay():
    memory = Memory("Name: Sam\n", limit=200)
    memory.do("add", "Allergic to penicillin.", importance="core", day=1)
    memory.do("add", "Lives in Linz.", importance="high", day=1)
    trivia = [f"Shelf {number} holds a vase." for number in range(30)]
    for text in trivia:
        memory.do("add", text, importance="low")
    assert len(memory.files[HUMAN].body) <= 200
    assert memory.texts()[:3] == ["Name: Sam", "Allergic to penicillin.", "Lives in Linz."]
    assert memory.texts("archived") + memory.texts()[3:] == trivia


def test_with_no_room_at_all_a_new_fact_is_archived():
    memory = Memory()
    memory.do("add", "Is called Sam.", importance="core")
    memory.do("add", "Has asthma.", importance="core", spare=0)
    assert (memory.texts(), memory.texts("archived")) == (["Is called Sam."], ["Has asthma."])


def test_an_archived_fact_comes_back_when_it_is_corrected_or_becomes_core():
    memory = Memory()
    for text in ("A", "B", "C", "D"):
        memory.do("add", text, spare=0)
    memory.do("replace", "A2", "A")
    memory.do("rate", "", "B", importance="core")
    memory.do("merge", "CD", "C", "D")
    assert (memory.texts(), memory.texts("archived")) == (["A2", "B"], ["CD"])


def test_a_fact_in_a_notes_file_can_be_corrected_there():
    memory = Memory()
    memory.files["notes/vet.md"] = File(path="notes/vet.md", body="Prose.\n")
    memory.do("add", "Opens at 8.", path="notes/vet.md")
    assert (memory.book.note_paths, memory.texts("archived")) == (["notes/vet.md"], ["Opens at 8."])
    memory.do("replace", "Opens at 9.", "Opens at 8.")
    assert memory.files["notes/vet.md"].body == "Prose.\n- [2030-03-06] Opens at 9.\n"


def test_a_suggestion_is_made_once_and_ends_when_the_fact_is_saved():
    memory = Memory()
    assert [memory.do("add", "Rows.", path=lines.SUGGESTIONS) for _ in range(2)] == ["Suggested: Rows.", ""]
    memory.do("add", "Rows.")
    assert (memory.texts(), memory.texts("suggested")) == (["Rows."], [])


def test_hidden_facts_are_not_listed_or_moved():
    memory = Memory()
    memory.do("add", "Rows.")
    book = FactBook(memory.files.values(), hidden={HUMAN})
    assert (book.facts, room.archive(book, 1000, TODAY)) == ([], [])


@given(st.text() | st.text("-*[]2030 \n#a"))
def test_any_text_is_read_back_as_it_was_saved(text):
    memory, text = Memory(), lines.bare_text(text)
    if lines.holds_a_fact(text):
        memory.do("add", text)
        assert memory.texts() == [text]
