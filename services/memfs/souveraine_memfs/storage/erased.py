"""Recognises the history from before an erasure, so that no push or pull brings it back. It blocks.

The commit that records an erasure lists marks, none of which holds a word of what was erased: the id of each
old commit whose parents were kept, which every later old commit descends from; and a digest of the author
and time of each pushed commit that held the text, which a rebase does not change.
"""

import hashlib

import pygit2

from souveraine.errors import Conflict, Unavailable
from souveraine_memfs.storage.commit_message import ERASED, erased_marks_in
from souveraine_memfs.storage.git_program import run_blocking
from souveraine_memfs.storage.repository import Repo

OLD_CLONE = "this clone has history from before something was erased; delete it, and clone again"
OLD_REMOTE = (
    "the remote holds history from before something was erased; replace it with an empty repository, "
    "then git/push"
)


def authorship_of(commit: pygit2.Commit) -> str:
    author = commit.author
    return hashlib.sha256(b"%b\0%b\0%d" % (author.raw_name, author.raw_email, author.time)).hexdigest()[:40]


def marks_of(repo: Repo) -> set[str]:
    command = ("git", "log", "-z", "--first-parent", f"--grep=^{ERASED}", "--format=%B")
    done = run_blocking(repo.path, *command, str(repo.head.commit.id), "--", capture_output=True)
    if done.returncode:
        raise Unavailable(f"cannot read the history: {done.stderr.decode(errors='replace')}")
    messages = done.stdout.decode(errors="replace").split("\0")
    return {mark for message in messages for mark in erased_marks_in(message)}


def refuse_old_history(repo: Repo, git: pygit2.Repository, tip: pygit2.Oid, refusal: str) -> None:
    """`git` holds the incoming commits, of which `tip` is the last."""
    if isinstance(git.get(tip), pygit2.Commit) and (marks := marks_of(repo)):
        walker = git.walk(tip)
        walker.hide(repo.head.commit.id)
        if any(str(commit.id) in marks or authorship_of(commit) in marks for commit in walker):
            raise Conflict(refusal)
