"""Finds what is wrong with a repository or key. It reads the disk, past any cache, and blocks."""

from contextlib import suppress
from pathlib import Path

import pygit2

from souveraine.domain.text import printable_line
from souveraine.errors import Damaged
from souveraine_memfs.content.trees import UNREADABLE
from souveraine_memfs.storage import git_choices, git_program, last_tips
from souveraine_memfs.storage.keys import Key, signer_of
from souveraine_memfs.storage.last_tips import Tips
from souveraine_memfs.storage.repository import COMMITTER, MAIN, PENDING, Address, open_git


def damage_error(address: Address, fault: object) -> Damaged:
    whose = "the shared blocks and archives" if address.shared else "the memory"
    return Damaged(f"{whose} of {address.owner_id} cannot be used ({fault}): run `souveraine doctor`")


def faults_of(data_dir: Path, address: Address, *, every_object: bool) -> list[str]:
    """Describes each fault, naming the file by its path in the data folder."""
    folder, faults, key = data_dir / address.folder, [], None
    try:
        key = Key.load(data_dir / address.seed_folder)
        if key.public != Key.stated_public(data_dir / address.seed_folder):
            faults.append(f"{address.seed_folder}/public.key is not the private key's")
    except Damaged as error:
        faults.append(f"{address.seed_folder}/{error}")
    try:
        git_choices.load(folder)
    except Damaged as error:
        faults.append(f"{address.folder}/{error}")
    path = folder / "memory.git"
    if fault := ref_fault(path):
        return [*faults, f"{address.folder}/{fault}"]
    if tips := tips_if_set_back(path):
        faults.append(f"{address.git_dir} has a ref that was set back: the head was {tips.head}")
    if key and (head := head_of(path)) and other_signer(head, key):
        faults.append(f"{address.seed_folder}/private.key is not the key that signed the history")
    # Twice, since a repack can take a file from under the first.
    if every_object and object_fault(path) and (fault := object_fault(path)):
        faults.append(f"{address.git_dir} has damaged objects: {fault}")
    return faults


def ref_fault(path: Path) -> str:
    if not path.is_dir():
        return "memory.git is missing"
    try:
        git = open_git(path)
    except UNREADABLE:
        return "memory.git is no repository that git can open"
    for ref in dict.fromkeys((MAIN, head_ref(path))):
        if commit_at(git, ref) is None and ref in (MAIN, head_ref(path)):  # It may have been published.
            return f"memory.git/{ref} names no commit that can be read"
    if not is_on_main(path):
        return "memory.git/HEAD does not name main"
    return ""


def tips_if_set_back(path: Path) -> Tips | None:
    """Where the refs belong, if one was set back. The note is read first, so a write is no false alarm."""
    noted, git = last_tips.load(path), open_git(path)
    head, main = commit_at(git, head_ref(path)), commit_at(git, MAIN)
    if not (head and main):
        return None
    found = Tips(main.id, head.id)
    return tips if (tips := last_tips.expected_tips(git, found, noted)) != found else None


def is_on_main(path: Path) -> bool:
    with suppress(OSError):
        return (path / "HEAD").read_bytes().strip() == f"ref: {MAIN}".encode()
    return False


def object_fault(path: Path) -> str:
    command = ["git", "fsck", "--no-dangling", "--no-progress", "--no-reflogs"]
    done = git_program.run_blocking(path, *command, capture_output=True)
    first_line = (done.stdout or done.stderr).decode(errors="replace").partition("\n")[0]
    return (printable_line(first_line, 200) or "git fsck failed") if done.returncode else ""


def head_fault(path: Path) -> str:
    """Reads every file at the head, to tell damage from other causes of a failure."""
    if fault := ref_fault(path):
        return fault
    git, where = open_git(path), ""
    try:
        unread = [("", head.tree_id) for head in [commit_at(git, head_ref(path))] if head]
        while unread:
            where, oid = unread.pop()
            if isinstance(found := git[oid], pygit2.Tree):
                unread += [(f"{where}/{entry.name}".lstrip("/"), entry.id) for entry in found]
    except UNREADABLE:
        return f"git cannot read {where or 'the list of files'}"
    return ""


def head_ref(path: Path) -> str:
    return PENDING if (path / PENDING).exists() else MAIN


def head_of(path: Path) -> pygit2.Commit | None:
    return commit_at(open_git(path), head_ref(path))


def commit_at(git: pygit2.Repository, ref: str) -> pygit2.Commit | None:
    with suppress(*UNREADABLE):
        return git.references[ref].peel(pygit2.Commit)
    return None


def other_signer(commit: pygit2.Commit, key: Key) -> bytes | None:
    """The key with which a server signed the commit, unless that is `key`."""
    signature, payload = commit.gpg_signature
    signer = signature and commit.committer.name == COMMITTER and signer_of(signature, payload)
    return signer if signer and signer != key.public else None
