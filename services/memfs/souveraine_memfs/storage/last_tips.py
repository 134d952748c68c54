"""A note of where the server left a repository's refs, which tells when one was set back.

A commit that no ref names proves nothing, since a crash leaves those too. The note is written after the refs
are on the disk, and never synced: it may be behind them or garbled, but never ahead.
"""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import pygit2

FILE_NAME = "souveraine-tips"
"""Inside `memory.git`, so that an older copy that is put back brings its own."""


class Tips(NamedTuple):
    main: pygit2.Oid
    head: pygit2.Oid


def save(path: Path, tips: Tips) -> None:
    """In place, since some file systems flush a file that was truncated or renamed over another."""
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
    """`found` itself, unless it lacks a noted commit that is still there."""
    if noted is None:
        return found
    head = _or_noted(git, _or_noted(git, found.head, noted.main), noted.head)
    return Tips(_or_noted(git, found.main, noted.main), head)


def _or_noted(git: pygit2.Repository, tip: pygit2.Oid, noted: pygit2.Oid) -> pygit2.Oid:
    with suppress(pygit2.GitError, KeyError, ValueError, OSError):  # Lost objects are another fault.
        if tip != noted and isinstance(git[noted], pygit2.Commit) and not git.descendant_of(tip, noted):
            return noted
    return tip
