"""Lists and diffs a repository's commits. The first parents are exactly those that the server made."""

import re
from collections.abc import Iterator
from itertools import islice

import pygit2

from souveraine.domain.text import printable_line
from souveraine.errors import Invalid, NotFound
from souveraine.v1 import history_pb2 as pb
from souveraine_memfs.content.trees import TreeChange, changed_files, content_of
from souveraine_memfs.storage.commit_message import MAX_SUBJECT
from souveraine_memfs.storage.repository import Repo

MAX_DIFF_FILES = 1000
MAX_DIFF_CHARACTERS = 4_000_000
_LISTED_CHANGES = 100
_LISTED_COMMITS = 20
_REVISION = re.compile(r"(HEAD|main|[0-9a-fA-F]{4,40})(~\d{1,6})?")


def resolve(repo: Repo, revision: str) -> pygit2.Commit:
    match = _REVISION.fullmatch(revision or "HEAD")
    if not match:
        raise Invalid(f"{revision[:80]!r} is not a commit's id, `HEAD` or `HEAD~N`")
    start = str(repo.head.commit.id) if match[1] == "HEAD" else match[1]
    try:
        return repo.git.revparse_single(start + (match[2] or "")).peel(pygit2.Commit)
    except (KeyError, ValueError, pygit2.GitError):
        raise NotFound(f"{revision} names no single commit in this memory") from None


def first_parents(commit: pygit2.Commit) -> Iterator[pygit2.Commit]:
    yield commit
    while parents := commit.parents:
        commit = parents[0]
        yield commit


def subject_of(commit: pygit2.Commit) -> str:
    return printable_line(commit.raw_message.partition(b"\n")[0].decode(errors="replace"), MAX_SUBJECT)


def list_commits(repo: Repo, request: pb.ListCommitsRequest) -> pb.CommitList:
    found = pb.CommitList()
    for commit in islice(first_parents(resolve(repo, request.after)), bool(request.after), None):
        changed = changed_files(_tree_before(commit), commit.tree, request.path.removesuffix("/"))
        changes = [pb.FileChange(path=c.path, kind=c.kind) for c in islice(changed, _LISTED_CHANGES)]
        if changes or not request.path:
            found.commits.append(_described(commit))
            found.commits[-1].changes.extend(changes)
            found.commits[-1].accepted.extend(map(_described, _accepted(repo, commit)))
        if len(found.commits) >= request.limit:
            break
    return found


def diff(repo: Repo, request: pb.DiffRequest) -> pb.Difference:
    new = resolve(repo, request.to_revision)
    old = resolve(repo, request.from_revision) if request.from_revision else next(iter(new.parents), None)
    answer = pb.Difference(from_commit=str(old.id) if old else "", to_commit=str(new.id))
    size = 0
    for change in changed_files(old.tree if old else None, new.tree, request.path.removesuffix("/")):
        if len(answer.changes) == MAX_DIFF_FILES or size > MAX_DIFF_CHARACTERS:
            answer.truncated = True
            break
        size += len(answer.changes.add(path=change.path, kind=change.kind, patch=_patch(change)).patch)
    return answer


def _patch(change: TreeChange) -> str:
    old, new = content_of(change.old), content_of(change.new)
    patch = pygit2.Patch.create_from(old, new, old_as_path=change.path, new_as_path=change.path)
    return patch.data.decode(errors="replace")


def _tree_before(commit: pygit2.Commit) -> pygit2.Tree | None:
    return commit.parents[0].tree if commit.parent_ids else None


def _accepted(repo: Repo, commit: pygit2.Commit) -> list[pygit2.Commit]:
    if len(commit.parent_ids) < 2:
        return []
    walker = repo.git.walk(commit.parent_ids[1])
    walker.hide(commit.parent_ids[0])
    return list(islice(walker, _LISTED_COMMITS))


def _described(commit: pygit2.Commit) -> pb.MemoryCommit:
    return pb.MemoryCommit(
        id=str(commit.id),
        author=printable_line(commit.author.raw_name.decode(errors="replace"), 100),
        summary=subject_of(commit),
        # A pushed commit may claim any time at all.
        committed_at=min(max(commit.commit_time, 0), 2**35),
    )


def contains(git: pygit2.Repository, tip: pygit2.Oid, commit: pygit2.Oid) -> bool:
    return tip == commit or git.descendant_of(tip, commit)
