"""Finds the words of each hit that match the query's, so that a client can mark them."""

import re
import sqlite3
from collections.abc import Sequence
from contextlib import closing

from souveraine.v1.search_pb2 import Hit
from souveraine_memfs.search.words import words_of

_BETWEEN_WORDS = re.compile(r"[\s!-/:-@\[-`{-~\u2000-\u206f\u3000-\u3004]+")


def name_matched_words(hits: Sequence[Hit], keywords: Sequence[str]) -> None:
    written = [{each: words_of(each) for each in _BETWEEN_WORDS.split(hit.text)} for hit in hits]
    matching = _with_their_stems({w for runs in written for words in runs.values() for w in words}, keywords)
    for hit, runs in zip(hits, written, strict=True):
        found = (
            # A run of several words is in a script without spaces, whose words keep their spelling.
            run.strip("«»¿¡") if len(words) == 1 else word
            for run, words in runs.items()
            for word in words
            if word in matching
        )
        hit.matched_words.extend(dict.fromkeys(found))


def _with_their_stems(words: set[str], keywords: Sequence[str]) -> set[str]:
    """Those of the words that the index takes for one of the keywords. Only SQLite knows its stemmer."""
    if not (words and keywords):
        return set()
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute("CREATE VIRTUAL TABLE words USING fts5 (word, tokenize='porter ascii')")
        db.executemany("INSERT INTO words VALUES (?)", [(word,) for word in words])
        any_keyword = " OR ".join(f'"{word}"' for word in keywords)
        return {word for (word,) in db.execute("SELECT word FROM words WHERE words MATCH ?", [any_keyword])}
