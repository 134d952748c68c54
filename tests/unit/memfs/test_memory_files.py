import contextlib
import posixpath

import pytest
from hypothesis import given
from hypothesis import strategies as st

from souveraine.domain import frontmatter
from souveraine.errors import Invalid
from souveraine_memfs.content import journal_format
from souveraine_memfs.content.globs import compile_globs
from souveraine_memfs.content.paths import check_path
from souveraine_memfs.storage import commit_message

PIECES = [
    "---",
    "\n",
    "\r\n",
    " ",
    ": ",
    "> ",
    "## ",
    "<!-- {",
    "} -->",
    "read_only",
    "Operation-Id: ",
    "\x85",
]
PIECES += ["\ufeff", "\u2028", "=", "<<", "*a", "!!int ", "1", "2026-01-01", "null", "[", '"']
texts = st.lists(st.sampled_from(PIECES) | st.text(max_size=4), max_size=8).map("".join)
storable = texts.map(lambda text: text.replace("\0", ""))
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | storable,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(storable, inner, max_size=3),
    max_leaves=5,
)
keys = storable.map(frontmatter.canonical_key).filter(lambda key: key not in frontmatter.MEMORY_KEYS)


@given(storable, st.lists(storable, max_size=3), st.dictionaries(keys, values, max_size=3), texts)
def test_frontmatter_round_trips(description, tags, other, body):
    fields = {"description": description, "tags": tags, **other}
    document = frontmatter.parse(frontmatter.render(fields, body))
    assert (document.fields, document.body, document.problem) == (fields, body, "")


@given(texts)
def test_any_frontmatter_is_read_or_kept_whole(source):
    text = f"---\n{source}\n---\nbody"
    document = frontmatter.parse(text)
    assert document.body == text if document.problem else document.body.endswith("body")


@pytest.mark.parametrize(
    "source", ["a: " + "[" * 30_000, "a: &x [1]\nb: *x", "read_only: maybe", "a: !!bool x", "a: !!int", "- a"]
)
def test_unreadable_frontmatter_is_named(source):
    assert frontmatter.parse(f"---\n{source}\n---\n").problem


def test_frontmatter_as_people_type_it():
    text = "\ufeff\r\n--- \r\nName: tea\r\nREAD-ONLY: 'Yes'\r\nTags: a, b\r\nlimit: 4,000\r\n"
    text += "at: 2026-05-06\r\n---"
    expected = {"name": "tea", "read_only": True, "tags": ["a", "b"], "limit": 4000, "at": "2026-05-06"}
    assert frontmatter.parse(text).fields == expected
    assert frontmatter.parse(text.replace(": ", ":\xa0")).fields == expected
    assert frontmatter.parse(text.replace("\n", "")).fields == expected


@pytest.mark.parametrize(
    "value", ["1:30", "0600", "0x1f", "1_000", "1.10", "no", "Off", "+1", "a: b", "@daily"]
)
def test_a_value_keeps_its_spelling(value):
    assert frontmatter.parse(f"---\nname: {value}\n---\n").fields == {"name": value}


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("Use when: it's asked # mine", "Use when: it's asked"),
        ("Use when:\n  asked: twice", "Use when: asked: twice"),
        ("\n  Use when: asked", "Use when: asked"),
        ("[draft]", "[draft]"),
        ("Fixes #12", "Fixes #12"),
        ('"Tea" time', '"Tea" time'),
        ('"Tea: \\"time\\"" # mine', 'Tea: "time"'),
        ("`brew` *hot* tea", "`brew` *hot* tea"),
        (">-\n  Two\n  lines", "Two lines"),
        ("true", "true"),
    ],
)
def test_a_description_is_prose(written, read):
    document = frontmatter.parse(f"---\ndescription: {written}\nlimit: 5\n---\n")
    assert document.fields == {"description": read, "limit": 5}


@given(st.lists(st.sampled_from(["a", "b.md", "/", "/", ".", "..", "\\", ".git", "\n", " "]), max_size=6))
def test_an_accepted_path_stays_inside_the_memory(pieces):
    path = "".join(pieces)
    with contextlib.suppress(Invalid):
        check_path(path)
        assert posixpath.normpath(f"/root/{path}") == f"/root/{path}"
        assert ".git" not in path.split("/")
        assert not set(path) & {"\\", "\n"}


@pytest.mark.parametrize(
    "path",
    ["a/.GIT/x", "git~1/x", ".git ./x", ".g\u200cit/x", ".gitmodules", "C:/x", "a/" * 12 + "a", "é" * 128],
)
def test_refused_paths(path):
    with pytest.raises(Invalid):
        check_path(path)


def test_the_prompt_patterns_stay_out_of_the_journal():
    globs = compile_globs(("system/**", "*.md", "skills/*/SKILL.md"))
    assert (
        globs.inside("journal") is globs.inside("archive") is globs.inside("skills").inside("a").inside("b")
    )
    assert globs.inside("journal") is None
    assert globs.inside("system").inside("a").matches("b")
    assert compile_globs(("**/**/[a]?.md",)).matches("[a]?.md")
    assert not compile_globs(("**/[a]?.md",)).matches("ab.md")


@given(
    st.lists(
        st.builds(journal_format.Entry, texts, texts, st.just("user"), texts, st.floats(0, 4e9), texts),
        max_size=4,
    )
)
def test_journal_entries_round_trip(entries):
    body = "".join(map(journal_format.render, entries))
    assert journal_format.parse(body) == entries
    kept = [entry for entry in entries if entry.conversation_id]
    assert journal_format.without_conversation(body, "") == "".join(map(journal_format.render, kept))


@given(texts, st.lists(texts, max_size=3))
def test_a_commit_names_exactly_its_operations(summary, operations):
    assert commit_message.operations_in(commit_message.compose(summary, operations)) == operations
