import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from souveraine_memfs.content.journal_format import Entry, render
from souveraine_memfs.search.chunks import CHUNK_BYTES, appended_chunks, chunks_of, split
from souveraine_memfs.search.excerpts import excerpt
from souveraine_memfs.search.periods import periods_in
from souveraine_memfs.search.words import keywords_of, words_of

NOW = datetime(2024, 3, 13, 15, tzinfo=UTC)


@given(st.text(), st.integers(1, 200))
def test_splitting_loses_nothing(text, times):
    pieces = list(split(text * times))
    assert "".join(pieces) == text * times
    assert all(0 < len(piece.encode()) <= CHUNK_BYTES for piece in pieces)


@given(st.text())
def test_every_word_of_a_text_finds_it(text):
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute("CREATE VIRTUAL TABLE words USING fts5 (text, detail=none, tokenize='porter ascii')")
        db.execute("INSERT INTO words VALUES (?)", [" ".join(words_of(text))])
        for word in words_of(text):
            assert db.execute("SELECT 1 FROM words WHERE words MATCH ?", [f'"{word}"']).fetchall()


@pytest.mark.parametrize("unseen", ["\u00ad", "\u200d", "\u2060", "\ufeff"])
def test_a_character_that_nobody_sees_does_not_split_a_word(unseen):
    assert words_of(f"Wasser{unseen}pumpe") == ["wasserpumpe"]


RECORD = "journal/2024-03/13/0001.md"
SAID = st.lists(st.sampled_from(["", " ", "Yes.", "long " * 300, "one\n<!-- {} -->\n## two"]), max_size=4)


def record(texts):
    entries = (Entry(f"message-{n}", "conv-1", "user", "", 0.0, text) for n, text in enumerate(texts))
    return ("---\ndescription: A day\n---\n" + "".join(map(render, entries))).encode()


@given(SAID, SAID)
def test_the_end_of_a_grown_record_has_the_chunks_that_the_whole_has(first, later):
    old, new = record(["Hello", *first]), record(["Hello", *first, *later])
    last = chunks_of(RECORD, old)[-1]
    expected = [chunk for chunk in chunks_of(RECORD, new) if chunk.item >= last.item]
    ends_blank = first and not first[-1].strip()
    assert appended_chunks(last, old, new) == (None if ends_blank else expected)


def test_a_record_that_was_edited_is_read_whole():
    old = record(["a secret", "Yes."])
    assert appended_chunks(chunks_of(RECORD, old)[-1], old, record(["a ......", "Yes.", "More"])) is None


def test_a_file_as_people_save_it_has_the_same_words():
    clean = "---\ntags: [fruit]\n---\nA quince.\nA pear.\n"
    saved = "\ufeff" + clean.replace("\n", "\r\n").replace("tags", "Tags")
    [one], [other] = (chunks_of("notes.md", text.encode()) for text in (clean, saved))
    assert (one.tags, words_of(one.text)) == (other.tags, words_of(other.text))


@pytest.mark.parametrize(
    ("query", "start", "end"),
    [
        ("on 8 May, 2023", "2023-05-08", "2023-05-09"),
        ("May 8th 2023", "2023-05-08", "2023-05-09"),
        ("2023-05-08", "2023-05-08", "2023-05-09"),
        ("2023年5月", "2023-05-01", "2023-06-01"),
        ("last May", "2023-05-01", "2023-06-01"),
        ("in 2021", "2021-01-01", "2022-01-01"),
        ("Yesterday", "2024-03-12", "2024-03-13"),
        ("last week", "2024-03-04", "2024-03-11"),
        ("two months ago", "2024-01-01", "2024-02-01"),
    ],
)
def test_dates_in_queries(query, start, end):
    assert [(str(a.date()), str(b.date())) for a, b in periods_in(query, NOW)] == [(start, end)]


def test_what_only_looks_like_a_date():
    assert periods_in("May I see room 120234 on 2023-02-31?", NOW) == []


@given(st.text(min_size=1), st.integers(1, 50), st.integers(0, 500), st.integers(1, 500))
def test_an_excerpt_is_made_of_its_text_and_starts_as_it_does(text, times, start, size):
    text = text.replace("…", ".") * times
    short = excerpt(text, slice(start, start + 1000), words_of(text)[-1:], size)
    assert len(short) <= size + 2
    assert text.startswith(short.split("…")[0])
    assert all(part in text for part in short.split("…"))


@pytest.mark.parametrize(
    ("text", "keywords"),
    [
        ("Was ist die Hauptstadt der Mongolei?", ["hauptstadt", "mongolei"]),
        ("Did the man die in the war?", ["man", "die", "war"]),
        ("Ben allergy", ["ben", "allergy"]),
    ],
)
def test_stop_words_are_those_of_the_texts_language(text, keywords):
    assert keywords_of(words_of(text)) == keywords
