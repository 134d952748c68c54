"""A note of where the server left a repository's refs, for detecting one that was set back.

A commit that no ref names proves nothing, since a crash leaves those too. The note is written after the refs
are on the disk, and never synced: it may be behind them or garbled, but never ahead.
"""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import pygit2

from souveraine_memfs.content.trees import UNREADABLE

FILE_NAME = "souveraine-tips"
"""Kept inside `memory.git`, so that a restored copy brings its own note."""


class Tips(NamedTuple):
    main: pygit2.Oid
    head: pygit2.Oid


def save(path: Path, tips: Tips) -> None:
    """Overwrites the note in place: some file systems flush a file that is truncated or renamed."""
    with suppress(OSError):  # The write that it notes has succeeded.
        descriptor = os.open(path / FILE_NAME, os.O_WRONLY | os.O_CREAT, 0o644)
        try:
            os.write(descriptor, f"{tips.main} {tips.head}\n".encode())
        finally:
            os.close(descriptor)


def load(path: Path) -> Tips | None:
    with suppress(OSError, ValueError):
        main, head = (path / FILE_NAME).read_text().split()[:2]
        return Tips(pygit2.Oid(hex=main), pygit2.Oid(hex=head))
    return None


def expected_tips(git: pygit2.Repository, found: Tips, noted: Tips | None) -> Tips:
    """Where the refs should be: `found`, unless it lacks a noted commit that still exists."""
    if noted is None:
        return found
    head = _or_noted(git, _or_noted(git, found.head, noted.main), noted.head)
    return Tips(_or_noted(git, found.main, noted.main), head)


def _or_noted(git: pygit2.Repository, tip: pygit2.Oid, noted: pygit2.Oid) -> pygit2.Oid:
    with suppress(*UNREADABLE):  # Lost objects are another fault.
        if tip != noted and isinstance(git[noted], pygit2.Commit) and not git.descendant_of(tip, noted):
            return noted
    return tip
