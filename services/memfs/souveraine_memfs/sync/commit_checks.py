"""Checks each commit from outside for bad paths, symlinks, sizes and forged trailers. It blocks."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from subprocess import DEVNULL

import pygit2
from pygit2.enums import FileMode

from souveraine.domain.text import clean
from souveraine.errors import Invalid, TooLarge
from souveraine_memfs.content.draft import lookup
from souveraine_memfs.content.files import MAX_FILE_BYTES
from souveraine_memfs.content.paths import check_file_path, check_path
from souveraine_memfs.content.trees import TreeChange, changed_entries
from souveraine_memfs.storage.commit_message import has_server_trailer
from souveraine_memfs.storage.git_program import run_blocking

MAX_UNPACKED_BYTES = 8 * 2**30
MAX_ENTRIES = 200_000
"""Changed files and folders, beyond `_ENTRIES_PER_COMMIT` for each commit."""
_ENTRIES_PER_COMMIT = 20


def check_commits(
    git: pygit2.Repository,
    tip: pygit2.Oid,
    known: pygit2.Oid | None,
    may_have_trailers: Callable[[pygit2.Commit], bool],
) -> None:
    """Checks every commit that `tip` has and `known` lacks, since all of them reach every clone."""
    _check_sizes(Path(git.path), [str(tip), *([f"^{known}"] if known else [])])
    walker = git.walk(tip)
    if known:
        walker.hide(known)
    allowance = MAX_ENTRIES
    for commit in walker:
        label = f"commit {str(commit.id)[:10]}"
        if has_server_trailer(commit.raw_message) and not may_have_trailers(commit):
            raise Invalid(
                f"{label} has a trailer that only the server writes; was one of its commits amended?"
            )
        trees = [parent.tree for parent in commit.parents]
        allowance += _ENTRIES_PER_COMMIT
        for change in changed_entries(next(iter(trees), None), commit.tree, ""):
            if (allowance := allowance - 1) < 0:
                raise TooLarge(f"these commits change more than {MAX_ENTRIES:,} files and folders")
            try:
                _check_entry(change, trees[1:])
            except Invalid as error:
                raise Invalid(f"{label}: {error}") from None


def _check_entry(change: TreeChange, other_parents: list[pygit2.Tree]) -> None:
    path, _, new = change
    if new is None:
        return
    if clean(path) != path:
        raise Invalid(f"the name {clean(path)} is not UTF-8")
    if new.filemode in (FileMode.LINK, FileMode.COMMIT):
        kind = "symlink" if new.filemode == FileMode.LINK else "submodule"
        raise Invalid(f"{path} is a {kind}; a memory holds only files")
    if all(lookup(tree, path) is None for tree in other_parents):
        (check_path if new.filemode == FileMode.TREE else check_file_path)(path)


def _check_sizes(repository: Path, revisions: list[str]) -> None:
    """Checks objects' sizes and presence, with the `git` program, which need not unpack them."""
    with tempfile.TemporaryFile(dir=repository) as objects, tempfile.TemporaryFile(dir=repository) as sizes:
        for command, source, target in (
            (["rev-list", "--objects", *revisions], DEVNULL, objects),
            (["cat-file", "--buffer", "--batch-check=%(objectsize) %(rest)"], objects, sizes),
        ):
            done = run_blocking(repository, "git", *command, stdin=source, stdout=target, stderr=DEVNULL)
            if done.returncode:
                raise Invalid("the history is incomplete: some of its objects are missing")
            target.seek(0)
        total = 0
        for line in sizes:
            size, _, path = line.decode(errors="replace").partition(" ")
            if int(size) > MAX_FILE_BYTES:
                name = path.strip() or "a commit"
                raise TooLarge(f"{name} has {int(size):,} bytes; a file may have {MAX_FILE_BYTES:,}")
            if (total := total + int(size)) > MAX_UNPACKED_BYTES:
                raise TooLarge(f"these commits unpack to more than {MAX_UNPACKED_BYTES:,} bytes")
