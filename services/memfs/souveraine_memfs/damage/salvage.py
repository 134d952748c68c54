"""Recovers the history of a repository that has lost its refs or some of its objects."""

from collections.abc import Iterator
from contextlib import suppress

import pygit2
from pygit2.enums import ObjectType, SortMode

from souveraine_memfs.content.draft import lookup
from souveraine_memfs.content.trees import UNREADABLE
from souveraine_memfs.damage.faults import other_signer
from souveraine_memfs.storage.commit_message import with_previous_key
from souveraine_memfs.storage.keys import Key, signer_of
from souveraine_memfs.storage.repository import COMMITTER


def history_of(git: pygit2.Repository, head: pygit2.Commit | None, public: bytes) -> list[pygit2.Commit]:
    """The first parents that can be read, oldest first. With no head, up to the server's last commit."""
    history = list(_line(git, head)) if head else []
    if history and not history[-1].parent_ids:
        return history[::-1]
    # Each gap leaves the commit before it with no child.
    for line in sorted(_loose_ends(git), key=lambda line: _rank(line, public), reverse=True):
        if history and not history[-1].parent_ids:
            break
        is_earlier = not history or line[0].commit_time <= history[-1].commit_time
        if is_earlier and line[-1].id not in {commit.id for commit in history}:
            history += line
    return history[::-1]


def _line(git: pygit2.Repository, commit: pygit2.Commit) -> Iterator[pygit2.Commit]:
    yield commit
    with suppress(*UNREADABLE):
        while commit.parent_ids:
            commit = git[commit.parent_ids[0]].peel(pygit2.Commit)
            yield commit


def _loose_ends(git: pygit2.Repository) -> list[list[pygit2.Commit]]:
    commits: dict[pygit2.Oid, pygit2.Commit] = {}
    with suppress(*UNREADABLE):
        for oid in git.odb:
            with suppress(*UNREADABLE):
                if isinstance(found := git[oid], pygit2.Commit) and found.committer.name == COMMITTER:
                    commits[oid] = found
    parents = {parent for commit in commits.values() for parent in commit.parent_ids}
    return [list(_line(git, commit)) for oid, commit in commits.items() if oid not in parents]


def _rank(line: list[pygit2.Commit], public: bytes) -> tuple[bool, int, int]:
    """Prefers lines signed with our key, then later ones. Crashes and pull conflicts leave stray lines."""
    signature, payload = line[0].gpg_signature
    return bool(signature and signer_of(signature, payload) == public), line[0].commit_time, len(line)


class Salvage:
    """Copies a history into an empty repository. Commits keep their ids up to the first damaged one."""

    def __init__(self, old: pygit2.Repository, new: pygit2.Repository, key: Key) -> None:
        self._old, self._new, self._key = old, new, key
        self._whole: set[pygit2.Oid] = set()
        self._last: pygit2.Commit | None = None
        self.lost: list[str] = []
        """The paths that the last commit lacks, or has in an earlier version."""

    def add(self, commit: pygit2.Commit) -> pygit2.Oid:
        earlier = self._last.tree if self._last else None
        parents = [self._last.id] if self._last else []
        parents += [other for other in commit.parent_ids[1:] if parents and self._copy_merged(commit, other)]
        self.lost = []
        tree = self._tree(commit.tree_id, earlier, "")
        tree = tree or (earlier.id if earlier is not None else self._new.TreeBuilder().write())
        if (tree, parents) == (commit.tree_id, commit.parent_ids) and self._copy(commit.id):
            made = commit.id
        else:
            message = with_previous_key(commit.message, self._last and other_signer(self._last, self._key))
            payload = str(
                self._new.create_commit_string(commit.author, commit.committer, message, tree, [*parents])
            )
            made = self._new.create_commit_with_signature(payload, self._key.sign_commit(payload.encode()))
        self._last = self._new[made].peel(pygit2.Commit)
        return made

    def _copy_merged(self, merge: pygit2.Commit, tip: pygit2.Oid) -> bool:
        """Copies pushed commits only if they are intact, since they cannot be signed anew."""
        with suppress(*UNREADABLE):
            walker = self._old.walk(tip, SortMode.TOPOLOGICAL | SortMode.REVERSE)
            walker.hide(merge.parent_ids[0])
            for commit in walker:
                if self._whole.issuperset(commit.parent_ids):
                    if self._tree(commit.tree_id, None, "") != commit.tree_id:
                        break
                    self._copy(commit.id)
        return tip in self._whole

    def _tree(self, oid: pygit2.Oid, earlier: pygit2.Object | None, path: str) -> pygit2.Oid | None:
        if oid in self._whole:
            return oid
        try:
            entries = list(self._old[oid].peel(pygit2.Tree))
        except UNREADABLE:
            self.lost.append(path or "every file")
            return None
        builder, before = self._new.TreeBuilder(), earlier if isinstance(earlier, pygit2.Tree) else None
        for entry in entries:
            name = entry.name or ""
            if isinstance(entry, pygit2.Tree):
                kept = self._tree(entry.id, lookup(before, name), f"{path}{name}/")
            elif not (kept := entry.id if self._copy(entry.id) else None):
                self.lost.append(path + name)
            if kept:
                builder.insert(name, kept, entry.filemode)
            elif (old := lookup(before, name)) is not None:
                builder.insert(name, old.id, old.filemode)
        made = builder.write()
        self._whole.add(made)
        return made

    def _copy(self, oid: pygit2.Oid) -> bool:
        if oid not in self._whole:
            try:
                kind, data = self._old.odb.read(oid)
            except UNREADABLE:
                return False
            self._whole.add(self._new.odb.write(ObjectType(kind), data))
        return True
