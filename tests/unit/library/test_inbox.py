import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from souveraine.domain import inbox
from souveraine.domain.inbox import InboxItem
from souveraine.v1.memfs_pb2 import File

PIECES = st.sampled_from(["<!--", "-->", "\n- ", "[x]", "&lt;", "&", "---", " high ", "# ", "\r\n"])


def box(path, body, **fields):
    return inbox.parse_inbox([File(path=path, body=body, **fields)])[path]


@given(st.sampled_from(inbox.BOXES), st.lists(PIECES | st.text(max_size=4), min_size=1))
def test_any_text_stays_one_item(path, pieces):
    assume(text := inbox.thought_text("".join(pieces)))
    (read,) = box(path, box(path, "").rewritten([], [InboxItem(text, "n25", "medium", 60)])).items
    assert (read.content, read.source, read.priority, read.date) == (text, "n25", "medium", 60)


@pytest.mark.parametrize("body", ["- [ ] a\n- b\n  c\n", "\ufeff* [] a \r\n\r\n2. b\r\n\tc", "+ a\r- b c\r"])
def test_a_box_reads_the_same_however_it_was_saved(body):
    assert [item.content for item in box(inbox.PENDING, body).items] == ["a", "b c"]


def test_other_lines_are_kept():
    pending = box(inbox.PENDING, "# Mine\r\n- a\r\nA note.\r\n- b\r\n")
    assert pending.rewritten(pending.items[:1], []) == "# Mine\r\nA note.\r\n- b\r\n"


def test_a_broken_box_is_named_and_yields_nothing():
    broken = box(inbox.PENDING, "- a\n", problem="not text")
    assert (broken.items, broken.problem) == ([], "subconscious/pending.md: not text")


def test_urgent_thoughts_go_first_but_cannot_starve_another():
    waiting, streak, order = [InboxItem("quiet")], 0, []
    for turn in range(inbox.MAX_STREAK + 2):
        waiting.append(InboxItem(f"loud {turn}", priority="high"))
        item, streak = inbox.next_to_surface(waiting, streak)
        waiting.remove(item)
        order.append(item.content)
    assert order == [*(f"loud {n}" for n in range(inbox.MAX_STREAK)), "quiet", f"loud {inbox.MAX_STREAK}"]
