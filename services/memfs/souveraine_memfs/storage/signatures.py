"""Verifies the signatures of a whole history."""

import pygit2

from souveraine.v1.history_pb2 import HistoryVerdict
from souveraine_memfs.content.trees import UNREADABLE
from souveraine_memfs.storage.commit_message import previous_key_in
from souveraine_memfs.storage.keys import signer_of


def verify_history(git: pygit2.Repository, head: pygit2.Oid, key: bytes) -> HistoryVerdict:
    """Checks that every first parent is signed. A receipt's signature covers its second parent's line."""
    verdict = HistoryVerdict(head=str(head))
    at: pygit2.Oid | None = head
    try:
        while at is not None:
            commit = git[at].peel(pygit2.Commit)
            signature, payload = commit.gpg_signature
            if signature and signer_of(signature, payload) == key:
                verdict.signed += 1
                if earlier := previous_key_in(commit.message):
                    key = earlier
                    verdict.earlier_keys.append(key)
            else:
                verdict.bad_commit = str(at)
                verdict.problem = "its signature is not the agent's" if signature else "it is not signed"
            at = next(iter(commit.parent_ids), None)
        if not verdict.bad_commit:
            at = head
            verdict.accepted = sum(1 for _ in git.walk(head)) - verdict.signed
    except UNREADABLE:
        verdict.bad_commit, verdict.problem = str(at), "it, or a commit that it accepted, cannot be read"
    return verdict
