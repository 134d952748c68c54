"""`Rewrite`: copies commits without a selection, signing the server's anew. It blocks.

A commit that neither holds the selection nor follows one that does keeps its id.
"""

import re
from collections.abc import Iterable
from functools import lru_cache

import pygit2
from pygit2.enums import FileMode

from souveraine.domain.facts.lines import RECORDS_FOLDER
from souveraine_memfs.content.trees import changed_files, content_of
from souveraine_memfs.forgetting.cleaner import Cleaner
from souveraine_memfs.storage import commit_message, erased
from souveraine_memfs.storage.history import first_parents
from souveraine_memfs.storage.keys import signer_of
from souveraine_memfs.storage.pack_writer import PackWriter
from souveraine_memfs.storage.repository import Repo, open_git

_CACHED_ENTRIES = 100_000
_ERASED_MESSAGE = "Update memory"
_NOBODY = b"Forgotten <forgotten@souveraine.invalid>"
_HEADER = re.compile(rb"^([^ \n]+) (.*(?:\n .*)*)", re.MULTILINE)
_NEARLY_CUT = commit_message.MAX_SUBJECT - 10
_CLEANED_LAST = {RECORDS_FOLDER, RECORDS_FOLDER.partition("/")[0]}

_Entry = tuple[bytes, pygit2.Oid]


class Rewrite:
    """Its memory grows only by a pair of ids for each commit that changes."""

    def __init__(self, repo: Repo, cleaner: Cleaner) -> None:
        self._git, self._key = open_git(repo.path), repo.key
        self._cleaner, self._selection = cleaner, cleaner.selection
        head = self._git[repo.head.commit.id].peel(pygit2.Commit)
        earlier = (commit_message.previous_key_in(_text(each.raw_message)) for each in first_parents(head))
        self._earlier_keys = set(filter(None, earlier))
        self._entry = lru_cache(_CACHED_ENTRIES)(self._clean_entry)
        self.pack = PackWriter(None)
        """Where the new objects go."""
        self.replaced: dict[pygit2.Oid, pygit2.Oid] = {}
        self.marks: set[str] = set()
        """What tells the old history from any other. See `storage.erased`."""

    def new_id(self, commit: pygit2.Oid) -> pygit2.Oid:
        return self.replaced.get(commit, commit)

    def add(self, commits: Iterable[pygit2.Oid]) -> None:
        """Give it each commit after its parents."""
        for oid in commits:
            self._add(self._git[oid].peel(pygit2.Commit))

    def _add(self, commit: pygit2.Commit) -> None:
        root = self._entry("", commit.tree_id, FileMode.TREE)
        tree = root[1] if root else self.pack.add("tree", b"")
        parents = [self.new_id(parent) for parent in commit.parent_ids]
        signer = self._signer(commit)
        headers = _HEADER.findall(commit.read_raw().partition(b"\n\n")[0])
        rest = [(name, value) for name, value in headers if name not in (b"tree", b"parent", b"gpgsig")]
        kept = rest if signer else self._pushed_headers(rest)
        message = self._message(commit, is_servers=bool(signer), held_it=tree != commit.tree_id)
        same_words = (kept, message) == (rest, commit.raw_message)
        if same_words and (tree, parents) == (commit.tree_id, commit.parent_ids):
            return
        if parents == commit.parent_ids:
            self.marks.add(str(commit.id))
        if not signer and (not same_words or (tree != commit.tree_id and self._brings_it(commit))):
            self.marks.add(erased.authorship_of(commit))
        lines = [(b"tree", str(tree).encode()), *((b"parent", str(each).encode()) for each in parents), *kept]
        header = b"".join(b"%b %b\n" % line for line in lines)
        if signer:
            message = self._under_present_key(commit, signer, _text(message)).encode()
            signature = self._key.sign_commit(header + b"\n" + message)
            header += b"gpgsig %b\n" % signature.replace("\n", "\n ").encode()
        self.replaced[commit.id] = self.pack.add("commit", header + b"\n" + message)

    def _signer(self, commit: pygit2.Commit) -> bytes | None:
        """Which of the owner's keys signed it. A pushed or forged commit must not gain a signature."""
        signature, payload = commit.gpg_signature
        if not signature:
            return None
        if signature == self._key.sign_commit(payload).encode():
            return self._key.public
        signer = signer_of(signature, payload)
        return signer if signer in self._earlier_keys else None

    def _under_present_key(self, commit: pygit2.Commit, signer: bytes, message: str) -> str:
        if signer != self._key.public:
            # They did not count under the earlier key, and may be those of another agent.
            message = commit_message.without_operations(message)
        previous = None
        if commit.parent_ids and commit.parent_ids[0] not in self.replaced:
            previous = self._signer(commit.parents[0])
        return commit_message.with_previous_key(message, None if previous == self._key.public else previous)

    def _message(self, commit: pygit2.Commit, *, is_servers: bool, held_it: bool) -> bytes:
        holds = self._selection.redaction.matches_name
        if not is_servers:
            held = holds(_text(commit.raw_message)) or self._cleaner.holds_text(commit.raw_message)
            return f"{_ERASED_MESSAGE}\n".encode() if held else commit.raw_message
        subject, _, trailers = _text(commit.raw_message).partition("\n")
        # A subject that was cut short may end in the start of the text.
        if holds(subject) or (held_it and (len(subject) >= _NEARLY_CUT or "…" in subject)):
            subject = _ERASED_MESSAGE
        return commit_message.with_hidden_operations(f"{subject}\n{trailers}", holds).encode()

    def _pushed_headers(self, headers: list[tuple[bytes, bytes]]) -> list[tuple[bytes, bytes]]:
        kept = []
        for name, value in headers:
            if name in (b"author", b"committer"):
                person, _, when = value.rpartition(b">")
                held = self._selection.redaction.matches_name(_text(person))
                kept.append((name, _NOBODY + when if held else value))
            elif not self._cleaner.holds_text(value):
                kept.append((name, value))
        return kept

    def _brings_it(self, commit: pygit2.Commit) -> bool:
        """Whether a file that the commit wrote holds the selection."""
        before = commit.parents[0].tree if commit.parent_ids else None
        for path, _, new in changed_files(before, commit.tree):
            content = content_of(new)
            if content is not None and (
                self._cleaner.cleaned(path, content) != content or self._selection.new_path(path) != path
            ):
                return True
        return False

    def _clean_entry(self, path: str, oid: pygit2.Oid, mode: int) -> _Entry | None:
        """The new name and id of a file or folder, or None if it goes."""
        new = self._clean_tree(path, oid) if mode == FileMode.TREE else self._clean_blob(path, oid)
        name = self._selection.new_name(path).encode(errors="surrogateescape") if path else b""
        return None if new is None else (name, new)

    def _clean_blob(self, path: str, oid: pygit2.Oid) -> pygit2.Oid | None:
        old = self._git[oid].read_raw()
        new = self._cleaner.cleaned(path, old)
        return oid if new == old else None if new is None else self.pack.add("blob", new)

    def _clean_tree(self, path: str, oid: pygit2.Oid) -> pygit2.Oid | None:
        prefix = f"{path}/" if path else ""
        old = [
            (prefix + _text(e.raw_name or b""), e.id, e.filemode or 0)
            for e in self._git[oid].peel(pygit2.Tree)
        ]
        if path in ("", *_CLEANED_LAST):
            old.sort(key=lambda entry: entry[0] in _CLEANED_LAST)
        entries, changed = [], False
        for inner, old_id, mode in old:
            if new := self._entry(inner, old_id, mode):
                name, new_id = new
                # Git sorts a folder as if its name ended in a slash.
                entries.append((name + b"/" * (mode == FileMode.TREE), mode, name, new_id))
            changed = changed or new != (inner[len(prefix) :].encode(errors="surrogateescape"), old_id)
        if not changed:
            return oid
        data = b"".join(b"%o %b\0%b" % (mode, name, new.raw) for _, mode, name, new in sorted(entries))
        return self.pack.add("tree", data) if data else None


def _text(raw: bytes) -> str:
    return raw.decode(errors="surrogateescape")
