"""Frontmatter, the inbox and the journal, as a push or a slip in an editor may leave them."""

import contextlib

from hypothesis import example, given
from hypothesis import strategies as st

from souveraine.domain import frontmatter, inbox
from souveraine.domain.skills import skill_from
from souveraine.errors import Invalid, TooLarge
from souveraine.v1.memfs_pb2 import File
from souveraine_memfs.content import journal_format
from souveraine_memfs.content.journal_format import Entry
from tests.support.damage import damaged_text

DOCUMENTS = [
    "---\ndescription: The human\nread_only: false\nlimit: 2,000\ntags: [a, b]\n---\nGrows beans.\n",
    '---\nname: "Notes | fields: {\\"limit\\": 5, \\"tags\\": [1]}"\ndescription: >\n  Two\n  lines\n---\n',
    "---\nname: sow\ndescription: d\ntools:\n  - bash\nmore: {when: 2026-01-01, n: 0x1f, 3: 1:30}\n---\nSow.",
]
YAML = [
    "---\n",
    "...\n",
    "&a ",
    "*a",
    "<<: ",
    "? ",
    "- ",
    "\n  ",
    ".inf",
    "~",
    '"\\ud800"',
    '"\\0"',
    "%YAML 1.1\n",
]
YAML += [
    f"!!{tag} " for tag in ("binary", "set", "omap", "pairs", "float", "int", "timestamp", "python/none")
]
documents = damaged_text(DOCUMENTS, YAML)


@given(documents)
def test_frontmatter_is_read_and_can_be_written_back_or_is_kept_whole(text):
    document = frontmatter.parse(text)
    if document.problem:
        assert not document.fields
        assert document.body.split() == text.removeprefix("\ufeff").split()
        return
    with contextlib.suppress(Invalid, TooLarge):
        rewritten = [frontmatter.render(document.fields, document.body)]
        for again in map(
            frontmatter.parse, rewritten + [document.header + document.body] * bool(document.header)
        ):
            assert (again.fields, again.body, again.problem) == (document.fields, document.body, "")


@given(documents)
def test_a_skill_has_a_name_and_a_description_or_a_problem(text):
    document = frontmatter.parse(text)
    skill = skill_from("user", "skills/a/SKILL.md", document.fields, document.body, document.problem)
    assert skill.problem or (skill.name and skill.description and "\n" not in skill.name + skill.description)


BOX = """# Pending
- [ ] Ask about it <!-- n25 high 2026-01-02T03:04:05Z -->
2. Second
   thought
Mine.
* [x] Done"""
MARKDOWN = [
    "\n- ",
    "\n  - ",
    "<!--",
    "-->",
    "[x]",
    "&#0;",
    "&#xd800;",
    "&amp;",
    "0001-01-01",
    "9999-12-31T23:59-12",
]


def thoughts(path, body):
    return inbox.parse_inbox([File(path=path, body=body)])[path]


@given(st.sampled_from(inbox.BOXES), damaged_text([BOX], MARKDOWN))
def test_adding_a_thought_to_a_box_changes_no_other(path, body):
    box = thoughts(path, body)
    after = thoughts(path, box.rewritten([], [inbox.InboxItem("New", date=60)]))
    assert [item.content for item in after.items] == [*(item.content for item in box.items), "New"]


@given(damaged_text([BOX], MARKDOWN), st.data())
def test_a_thought_moves_to_sent_and_leaves_the_others_as_they_were(body, data):
    box = thoughts(inbox.PENDING, body)
    if box.items:
        moved = data.draw(st.sampled_from(box.items))
        left = thoughts(inbox.PENDING, box.rewritten([moved], [])).items
        assert [item.content for item in left] == [item.content for item in box.items if item != moved]
        (sent,) = thoughts(inbox.SENT, thoughts(inbox.SENT, "").rewritten([], [moved])).items
        assert sent.id == moved.id


ENTRY = journal_format.render(Entry("message-1", "conv-1", "user", "Ann", 60.0, "Hello\n\nthere"))
said = damaged_text(["Hi", ENTRY], ["<!-- {", "} -->", "\n> ", "\n## "])


@given(
    st.lists(
        st.builds(Entry, said, st.sampled_from("ab"), st.just("user"), said, st.just(60.0), said), max_size=3
    )
)
def test_journal_entries_come_back_as_written_and_go_by_conversation(entries):
    body = "".join(map(journal_format.render, entries))
    assert journal_format.parse(body) == entries
    kept = journal_format.parse(journal_format.without_conversation(body, "a"))
    assert kept == [entry for entry in entries if entry.conversation_id != "a"]


@given(damaged_text([ENTRY], ["NaN", "Infinity", "\\ud800", "e400", "000000000000"]))
@example(ENTRY.replace("60.0", "Infinity"))
@example(ENTRY.replace("60.0", "9" * 400))
@example(ENTRY.replace('"Ann"', '"\\ud800"'))
def test_a_damaged_journal_entry_is_usable_or_passed_over_and_spares_the_next(damaged):
    *entries, last = journal_format.parse(f"{damaged}\n\n{ENTRY}")
    assert [last] == journal_format.parse(ENTRY)
    for entry in entries:
        assert journal_format.render(entry).encode()
