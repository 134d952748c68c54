"""`HeadEdit`: the one commit that takes a selection out of every file at a repository's head. It blocks."""

from collections.abc import Iterator

import pygit2

from souveraine.domain import schedules
from souveraine.v1.forgetting_pb2 import ForgottenFile
from souveraine.v1.memfs_pb2 import ACTOR_BELIEF_ENGINE, ACTOR_SERVER, Actor
from souveraine_memfs.content import files
from souveraine_memfs.content.draft import Draft, lookup
from souveraine_memfs.content.paths import may_write
from souveraine_memfs.content.trees import changed_files, content_of
from souveraine_memfs.forgetting.cleaner import Cleaner, holds_fact_records
from souveraine_memfs.storage.history import subject_of
from souveraine_memfs.storage.repository import Repo

SUMMARY = "Forget on request"
_PROTECTED = "it is protected: only an operator can change it"
_SERVERS_WORDS = "a setting, or a word of the file's format, matches"


class HeadEdit:
    """`survey` reads the whole head beside the agent's writes, so that `commit` has little left to read."""

    def __init__(self, cleaner: Cleaner, actor: Actor.ValueType) -> None:
        self._cleaner, self._selection, self._actor = cleaner, cleaner.selection, actor
        self._surveyed: pygit2.Tree | None = None
        self._records: set[str] = set()
        self._found: dict[str, ForgottenFile] = {}

    @property
    def files(self) -> list[ForgottenFile]:
        """The files that hold the selection, under their present paths."""
        return [self._found[path] for path in sorted(self._found)]

    def survey(self, tree: pygit2.Tree) -> None:
        """Looks at the files that have changed since the last survey."""
        for change in changed_files(self._surveyed, tree):
            if holds_fact_records(change.path):
                self._records.add(change.path)
            else:
                self._look_at(change.path, content_of(change.new))
        for path in self._records:
            self._look_at(path, content_of(lookup(tree, path)))
        self._surveyed = tree

    def commit(self, repo: Repo, operation_id: str, client: str = "") -> str:
        """Call it as the repository's writer. Returns the commit, or nothing if none was needed."""
        tree = repo.head.tree
        self.survey(tree)
        draft = Draft(tree)
        edited = dict(self._edits(tree))
        for path, content in edited.items():
            draft.put(path, None)
            if content is not None:
                draft.put(self._selection.new_path(path), content)
        # A model can read the last commit's subject.
        if not edited and not self._selection.redaction.matches_name(subject_of(repo.head.commit)):
            return ""
        # A schedule has the rights of its last author, and a model's must not gain a person's.
        has_schedule = any(path.startswith(f"{schedules.FOLDER}/") and new for path, new in edited.items())
        actor = ACTOR_SERVER if has_schedule and not client else self._actor
        repo.commit(draft, actor, SUMMARY, [operation_id], client)
        return str(repo.head.commit.id)

    def _edits(self, tree: pygit2.Tree) -> Iterator[tuple[str, bytes | None]]:
        for path in self._found:
            old = content_of(lookup(tree, path)) or b""
            new = self._cleaner.cleaned(path, old)
            if new != old or self._selection.new_path(path) != path:
                yield path, new

    def _look_at(self, path: str, old: bytes | None) -> None:
        self._found.pop(path, None)
        self._selection.spared.discard(path)
        if old is None or not self._selection.covers(path):
            return
        new = self._cleaner.cleaned(path, old)
        changes = new != old or self._selection.new_path(path) != path
        if changes and not self._may_change(path, old):
            self._selection.spared.add(path)
            self._found[path] = ForgottenFile(path=path, outcome="left", reason=_PROTECTED)
        elif new is not None and self._cleaner.holds_text(new):
            self._found[path] = ForgottenFile(path=path, outcome="left", reason=_SERVERS_WORDS)
        elif changes:
            self._found[path] = ForgottenFile(path=path, outcome="removed" if new is None else "changed")

    def _may_change(self, path: str, content: bytes) -> bool:
        """The journal and the beliefs are the server's own, and it cleans them for any caller."""
        read_only = files.is_read_only(files.decode(path, content))
        actors = (self._actor, ACTOR_SERVER, ACTOR_BELIEF_ENGINE)
        return any(may_write(actor, path, read_only=read_only) for actor in actors)
