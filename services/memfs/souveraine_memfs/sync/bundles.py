"""Makes a repository from an imported git bundle, after checking its commits and signatures."""

import asyncio
import re
from pathlib import Path
from typing import IO

import pygit2

from souveraine.errors import Invalid
from souveraine.v1.memfs_pb2 import ACTOR_OPERATOR, ACTOR_SERVER
from souveraine_memfs.storage.commit_message import compose_adoption
from souveraine_memfs.storage.history import first_parents
from souveraine_memfs.storage.keys import Key, signer_of
from souveraine_memfs.storage.repository import MAIN, signed_commit
from souveraine_memfs.storage.signatures import verify_history
from souveraine_memfs.sync.commit_checks import check_commits
from souveraine_memfs.sync.incoming import check_tree_change
from souveraine_memfs.sync.quarantine import index_pack

_MAX_REFS = 100


async def unbundle(path: Path, bundle: IO[bytes], key: Key, *, key_is_original: bool) -> None:
    """Unless `key` is the one that signed the history, a new commit adopts the history under it."""
    bundle.seek(0)
    tip = _read_header(bundle)
    await asyncio.to_thread(pygit2.init_repository, path, bare=True, initial_head="main")
    await index_pack(path, bundle)
    await asyncio.to_thread(_adopt, pygit2.Repository(path), tip, key, key_is_original)


def _read_header(bundle: IO[bytes]) -> pygit2.Oid:
    tip = None
    if re.fullmatch(rb"# v[23] git bundle\n", bundle.readline(100)):
        for _ in range(_MAX_REFS):
            line = bundle.readline(1000)
            if line == b"\n" and tip:
                return tip
            if match := re.fullmatch(rb"([0-9a-f]{40}) refs/heads/main\n", line):
                tip = pygit2.Oid(hex=match[1].decode())
    raise Invalid("a repository must be a git bundle with the branch main")


def _adopt(git: pygit2.Repository, tip: pygit2.Oid, key: Key, key_is_original: bool) -> None:
    head = git.get(tip)
    if not isinstance(head, pygit2.Commit):
        raise Invalid("the bundle lacks the commit that it names")
    # Trailers count only under the repository's present key, so no other commit can abuse one.
    check_commits(git, tip, None, lambda _: True)
    # Whoever creates an agent chooses its protected files.
    check_tree_change(None, head.tree, ACTOR_OPERATOR)
    signatures = (commit.gpg_signature for commit in first_parents(head))
    signer = next(filter(None, (s and signer_of(s, payload) for s, payload in signatures)), key.public)
    verdict = verify_history(git, tip, signer)
    if verdict.bad_commit:
        raise Invalid(f"the bundle's first bad commit is {verdict.bad_commit}: {verdict.problem}")
    if signer != key.public:
        if key_is_original:
            raise Invalid("the private key is not the one that signed this history")
        tip = signed_commit(git, key, head.tree_id, [tip], ACTOR_SERVER, compose_adoption(signer))
    git.references.create(MAIN, tip)
