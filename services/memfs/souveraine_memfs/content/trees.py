"""Git trees: a repository's head, and the differences between two trees."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import pygit2

from souveraine_memfs.content import files
from souveraine_memfs.content.draft import lookup
from souveraine_memfs.content.paths import MAX_DEPTH, check_path

UNREADABLE = (pygit2.GitError, KeyError, ValueError, OSError)
"""What pygit2 raises for a ref or an object that is missing or garbled."""


class TreeChange(NamedTuple):
    path: str
    old: pygit2.Object | None
    new: pygit2.Object | None

    @property
    def kind(self) -> str:
        return "added" if self.old is None else "deleted" if self.new is None else "changed"


def changed_entries(old: pygit2.Object | None, new: pygit2.Object | None, path: str) -> Iterator[TreeChange]:
    """Changed files and folders, each folder before its contents.

    Lazy, since a small pack can describe an immense tree.
    """
    if old is None and new is None:
        return
    if (
        old is not None
        and new is not None
        and old.id == new.id
        and (not path or old.filemode == new.filemode)
    ):
        return
    if path:
        yield TreeChange(path, old, new)
    if path.count("/") < MAX_DEPTH:
        before, after = _entries(old), _entries(new)
        for name in sorted(before | after):
            yield from changed_entries(before.get(name), after.get(name), f"{path}/{name}" if path else name)


def changed_files(old: pygit2.Tree | None, new: pygit2.Tree | None, under: str = "") -> Iterator[TreeChange]:
    """Changed files. Unlike libgit2's diff it lets other threads run, and skips unchanged folders."""
    if under:
        check_path(under)
    for path, before, after in changed_entries(lookup(old, under), lookup(new, under), under):
        change = TreeChange(path, _unless_folder(before), _unless_folder(after))
        if change.old is not None or change.new is not None:
            yield change


def content_of(entry: pygit2.Object | None) -> bytes | None:
    return entry.data if isinstance(entry, pygit2.Blob) else None


def _entries(tree: pygit2.Object | None) -> dict[str, pygit2.Object]:
    if not isinstance(tree, pygit2.Tree):
        return {}
    return {(entry.raw_name or b"").decode(errors="surrogateescape"): entry for entry in tree}


def _unless_folder(entry: pygit2.Object | None) -> pygit2.Object | None:
    return None if isinstance(entry, pygit2.Tree) else entry


@dataclass(frozen=True)
class Head:
    """One state of a repository. A reader holds on to it, and so needs no lock."""

    commit: pygit2.Commit
    tree: pygit2.Tree
    root: tuple[tuple[str, bool, bytes], ...]
    """Each top-level entry's name, whether it is a folder, and its id."""

    @classmethod
    def at(cls, commit: pygit2.Commit) -> "Head":
        tree = commit.tree
        return cls(commit, tree, tuple((e.name or "", isinstance(e, pygit2.Tree), e.id.raw) for e in tree))


def was_read_only(change: TreeChange) -> bool:
    old = change.old
    return isinstance(old, pygit2.Blob) and files.is_read_only(files.decode(change.path, old.data))
