"""Checks and merges pushed or pulled commits, under a receipt commit that the agent's key signs."""

from dataclasses import dataclass
from itertools import islice

import pygit2

from souveraine.domain.blocks import BLOCK_PATTERNS, ROOT_INDEX
from souveraine.domain.ids import new_id
from souveraine.errors import Conflict, Invalid, TooLarge
from souveraine.settings.schedules import ScheduleSettings
from souveraine.v1.memfs_pb2 import Actor, BlockRoom
from souveraine_memfs.content.block_limits import check_growth
from souveraine_memfs.content.draft import Draft
from souveraine_memfs.content.edits import check_permission
from souveraine_memfs.content.file_checks import check_files
from souveraine_memfs.content.files import check_no_new_markers
from souveraine_memfs.content.globs import compile_globs
from souveraine_memfs.content.paths import check_file_path
from souveraine_memfs.content.trees import changed_files, content_of, was_read_only
from souveraine_memfs.storage.commit_message import compose
from souveraine_memfs.storage.history import contains, subject_of
from souveraine_memfs.storage.repository import Repo, signed_commit
from souveraine_memfs.sync.commit_checks import check_commits
from souveraine_memfs.sync.quarantine import Quarantine
from souveraine_memfs.volume.volume import Volume

MAX_CHANGED_FILES = 200_000
MAX_CHANGED_BYTES = 2**30
MAX_SYSTEM_FILES = 1000
MAX_SYSTEM_BYTES = 32 * 2**20


class MergeConflict(Conflict):
    def __init__(self, paths: list[str]) -> None:
        super().__init__(f"both sides changed {', '.join(paths[:5])}{' and more' * (len(paths) > 5)}")
        self.paths = paths


@dataclass(frozen=True)
class IncomingCommits:
    quarantine: Quarantine
    tip: pygit2.Oid
    actor: Actor.ValueType
    action: str
    """`push` or `pull`."""
    block_room: BlockRoom
    prefer: str = ""
    """`ours` or `theirs`: whose version a conflicting file gets."""


async def accept(volume: Volume, repo: Repo, incoming: IncomingCommits) -> None:
    def look() -> None:
        git = incoming.quarantine.open()
        if not isinstance(git.get(incoming.tip), pygit2.Commit):
            raise Invalid("main must name a commit")
        check_commits(git, incoming.tip, repo.head.commit.id, repo.signed)

    # The slow part runs beside the agent's own writes.
    await volume.read(repo, look)
    await volume.write(repo.address, lambda repo: _merge_and_commit(repo, incoming, volume.schedule_limits))


def _merge_and_commit(repo: Repo, incoming: IncomingCommits, limits: ScheduleSettings) -> None:
    git, head = incoming.quarantine.open(), repo.head.commit.id
    if contains(git, head, incoming.tip):
        return
    if repo.main != head:
        raise Conflict("the memory has uncommitted changes; land them with git/commit first")
    tree = _merged(git, head, incoming)
    check_tree_change(repo.head.tree, tree, incoming.actor)
    changed = [change.path for change in changed_files(repo.head.tree, tree)]
    check_files(Draft(repo.head.tree), Draft(tree), changed, limits)
    check_growth(repo.head.tree, Draft(tree), changed, incoming.block_room)
    summary = f"Accept {incoming.action}: {subject_of(git[incoming.tip].peel(pygit2.Commit))}"
    # Two parents even for a fast-forward, so that every first parent is a signed commit.
    message = compose(summary, [new_id(incoming.action)])
    receipt = signed_commit(git, repo.key, tree.id, [head, incoming.tip], incoming.actor, message)
    incoming.quarantine.release(repo, receipt)
    repo.advance(receipt, publish=True)


def _merged(git: pygit2.Repository, head: pygit2.Oid, incoming: IncomingCommits) -> pygit2.Tree:
    if contains(git, incoming.tip, head):
        return git[incoming.tip].peel(pygit2.Tree)
    index = git.merge_commits(head, incoming.tip)
    conflicts = {
        next(side.path for side in sides if side): sides[1 if incoming.prefer == "ours" else 2]
        for sides in index.conflicts or ()
    }
    if conflicts and not incoming.prefer:
        raise MergeConflict(sorted(conflicts))
    for path, chosen in conflicts.items():
        del index.conflicts[path]
        if chosen:
            index.add(chosen)
    return git[index.write_tree(git)].peel(pygit2.Tree)


def check_tree_change(old: pygit2.Tree | None, new: pygit2.Tree, actor: Actor.ValueType) -> None:
    """Checks permissions and sizes. It goes by the old tree, so one push cannot unlock and change a file."""
    size, system_changed = 0, False
    for count, change in enumerate(changed_files(old, new), 1):
        check_permission(actor, change.path, read_only=was_read_only(change))
        if (content := content_of(change.new)) is not None:
            check_file_path(change.path)
            check_no_new_markers(change.path, content_of(change.old), content)
            size += len(content)
            system_changed |= change.path.startswith("system/") or "/" not in change.path
        if count > MAX_CHANGED_FILES or size > MAX_CHANGED_BYTES:
            raise TooLarge(f"at most {MAX_CHANGED_FILES:,} files and {MAX_CHANGED_BYTES:,} bytes may change")
    if system_changed:
        _check_blocks(new)


def _check_blocks(tree: pygit2.Tree) -> None:
    """Limits the number and size of blocks, since every turn reads them all."""
    patterns = (*BLOCK_PATTERNS, *["*.md"] * (ROOT_INDEX in tree))
    sizes = [blob.size for _, blob in islice(compile_globs(patterns).find(tree), MAX_SYSTEM_FILES + 1)]
    if len(sizes) > MAX_SYSTEM_FILES or sum(sizes) > MAX_SYSTEM_BYTES:
        where = "system/ and the root" if ROOT_INDEX in tree else "system/"
        raise TooLarge(f"{where} may hold {MAX_SYSTEM_FILES:,} files and {MAX_SYSTEM_BYTES:,} bytes")
