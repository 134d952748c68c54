"""Repairs one owner's key and repositories. What it replaces stays in the folder as `damaged-*`."""

import os
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import pygit2
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from souveraine.errors import Damaged, Unavailable
from souveraine.v1.memfs_pb2 import ACTOR_SERVER, GitChoices
from souveraine_memfs.content import cloister
from souveraine_memfs.content.draft import Draft
from souveraine_memfs.content.edits import apply_changes
from souveraine_memfs.content.trees import UNREADABLE
from souveraine_memfs.damage import faults
from souveraine_memfs.damage.salvage import Salvage, history_of
from souveraine_memfs.storage import git_choices
from souveraine_memfs.storage.commit_message import compose_adoption, operations_in
from souveraine_memfs.storage.disk import create_file, fsync, move_into_place, replace_file
from souveraine_memfs.storage.keys import Key
from souveraine_memfs.storage.repository import MAIN, PENDING, Address, Repo, open_git, signed_commit

_MOST_NAMED = 20


def repair(data_dir: Path, scratch: Path, addresses: Sequence[Address], git: GitChoices) -> list[str]:
    """Returns what was done. `git` is the store's record of the agent's git flags. Safe to repeat."""
    own, done = addresses[0], []
    _require_readable([data_dir / address.folder for address in addresses])
    seed = data_dir / own.seed_folder
    key, public = _usable_key(seed, data_dir / own.git_dir)
    if key is None:
        key = _new_key(seed)
        done.append("made a new key, which signs for the history so far")
    if git.revision and _stored_choices(data_dir / own.folder) != git:
        git_choices.save(data_dir / own.folder, git)
        done.append(f"wrote {git_choices.FILE_NAME} anew")
    # The owner's own goes last, since its head tells whether the key is in doubt.
    for address in reversed(addresses):
        path = data_dir / address.git_dir
        with tempfile.TemporaryDirectory(dir=scratch) as staging:
            steps = _repair_repository(address, path, Path(staging, "memory.git"), key, public)
            done += [f"{address.folder}: {step}" for step in steps]
        _adopt(path, key)
    if Key.stated_public(seed) != key.public:
        replace_file(seed / "public.key", key.public)
        done.append("wrote public.key anew")
    return done


def _require_readable(folders: Sequence[Path]) -> None:
    """Refuses to go on if a file lacks read permission: it is not lost, and must not be replaced."""
    for path in (path for folder in folders for path in (folder, *folder.rglob("*"))):
        if path.exists() and not os.access(path, os.R_OK | os.X_OK * path.is_dir()):
            raise Unavailable(f"the server's user may not read {path}: correct its owner or its mode")


def _usable_key(seed: Path, repository: Path) -> tuple[Key | None, bytes]:
    """The key unless it is lost, and the best guess at the public key that signed the history."""
    stated = Key.stated_public(seed)
    try:
        key = Key.load(seed)
    except Damaged:
        return None, stated
    head = None if faults.ref_fault(repository) else faults.head_of(repository)
    if key.public == stated or (head and not faults.other_signer(head, key)):
        return key, key.public
    return None, stated


def _new_key(seed: Path) -> Key:
    seed.mkdir(mode=0o700, exist_ok=True)
    if (old := seed / "private.key").exists():
        old.rename(seed.parent / f"damaged-{time.time_ns()}.key")
    key = Key(Ed25519PrivateKey.generate())
    create_file(old, key.private.private_bytes_raw(), 0o600)
    for folder in (seed, seed.parent):
        fsync(folder)
    return key


def _stored_choices(folder: Path) -> GitChoices | None:
    try:
        return git_choices.load(folder)
    except Damaged:
        return None


def _repair_repository(address: Address, path: Path, staged: Path, key: Key, public: bytes) -> Iterator[str]:
    if not path.exists() and (set_aside := sorted(path.parent.glob("damaged-*.git"))):
        set_aside[-1].rename(path)  # A repair was cut off between its two renames.
    if not (faults.ref_fault(path) or faults.tips_if_set_back(path) or faults.object_fault(path)):
        return
    if not _opens(path):
        for name in ("HEAD", "config"):
            (path / name).unlink(missing_ok=True)
        pygit2.init_repository(path, bare=True, initial_head="main")
        yield "wrote git's own files anew"
    yield from _bring_forward(path)
    old, head_ref = open_git(path), faults.head_ref(path)
    head, main = faults.commit_at(old, head_ref), faults.commit_at(old, MAIN)
    history = history_of(old, head, public)
    if history:
        # Where main stood is not known, so nothing that was held back from it is published.
        tips = {MAIN: (main or history[0]).id, head_ref: history[-1].id}
        if not (head and main):
            _set_refs(path, tips)
            yield f"set the head to {history[-1].id}, the last commit that can be read"
            yield from _bring_forward(path)
        if not faults.object_fault(path):
            return
        salvage = Salvage(old, pygit2.init_repository(staged, bare=True, initial_head="main"), key)
        copies = {commit.id: salvage.add(commit) for commit in history}
        _set_refs(staged, {ref: copies.get(tip, copies[history[0].id]) for ref, tip in tips.items()})
        outcome = _losses(salvage.lost)
    else:
        draft = Draft(None)
        apply_changes(draft, ACTOR_SERVER, cloister.defaults(address.kind))
        Repo.create(staged, key, draft, "Create memory")
        outcome = "no commit was left, so it begins anew"
    kept = path.rename(path.with_name(f"damaged-{time.time_ns()}.git"))
    move_into_place(staged, path)
    yield f"{outcome}; the old repository is kept as {kept.name}"


def _bring_forward(path: Path) -> Iterator[str]:
    if (tips := faults.tips_if_set_back(path)) and (found := faults.head_of(path)):
        head_ref = faults.head_ref(path) if tips.head == tips.main else PENDING
        _set_refs(path, {MAIN: tips.main, head_ref: tips.head})
        yield f"put the refs where the server left them: the head was {found.id}, and is {tips.head}"


def _opens(path: Path) -> bool:
    try:
        return open_git(path).config.get_bool("core.bare") and faults.is_on_main(path)
    except UNREADABLE:
        return False


def _losses(paths: Sequence[str]) -> str:
    if not paths:
        return "rebuilt the history, and every present file is whole"
    more = f" and {len(paths) - _MOST_NAMED:,} more" * (len(paths) > _MOST_NAMED)
    return f"rebuilt the history, without the last change to {', '.join(paths[:_MOST_NAMED])}{more}"


def _set_refs(path: Path, tips: dict[str, pygit2.Oid]) -> None:
    """Writes refs as plain files, since libgit2 will not replace one that it cannot read."""
    for ref in (PENDING, MAIN):
        if ref in tips:
            (path / ref).parent.mkdir(parents=True, exist_ok=True)
            replace_file(path / ref, f"{tips[ref]}\n".encode())


def _adopt(path: Path, key: Key) -> None:
    git, head = open_git(path), faults.head_of(path)
    if head and (signer := faults.other_signer(head, key)):
        # Only the present key's trailers count, and the last write may still be repeated.
        message = compose_adoption(signer, operations_in(head.message))
        commit = signed_commit(git, key, head.tree_id, [head.id], ACTOR_SERVER, message)
        _set_refs(path, {faults.head_ref(path): commit})
