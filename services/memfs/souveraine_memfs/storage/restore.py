"""Restores an earlier version of a file or folder, as a new commit."""

from itertools import islice

from souveraine.errors import NotFound, TooLarge
from souveraine.v1 import history_pb2 as pb
from souveraine_memfs.content import files
from souveraine_memfs.content.block_limits import check_growth, shadowing_label
from souveraine_memfs.content.draft import Draft, lookup
from souveraine_memfs.content.edits import MAX_CHANGES, check_permission
from souveraine_memfs.content.journal import is_record
from souveraine_memfs.content.paths import may_write
from souveraine_memfs.content.trees import changed_files, content_of, was_read_only
from souveraine_memfs.storage.history import resolve
from souveraine_memfs.storage.repository import Repo


def restore(repo: Repo, request: pb.RestoreRequest) -> pb.Restoration:
    """Call it as the repository's writer."""
    source, path = resolve(repo, request.revision), request.path.removesuffix("/")
    wanted = changed_files(repo.head.tree, source.tree, path)
    # Journal records are left as they are, unless an operator names that very file.
    changes = list(islice((c for c in wanted if c.path == path or not is_record(c.path)), MAX_CHANGES + 1))
    if lookup(source.tree, path) is None:
        raise NotFound(f"{path} did not exist at {request.revision}")
    if len(changes) > MAX_CHANGES:
        raise TooLarge(f"one restore may change {MAX_CHANGES:,} files; name a folder")
    draft, answer = Draft(repo.head.tree), pb.Restoration()
    # Deletions first, since a file may take a folder's place.
    for change in sorted(changes, key=lambda change: change.new is not None):
        read_only = was_read_only(change)
        hidden = shadowing_label(change.path, draft, request.block_room)
        if change.path != path and (hidden or not may_write(request.actor, change.path, read_only=read_only)):
            answer.skipped.append(change.path)
            continue
        check_permission(request.actor, change.path, read_only=read_only)
        files.check_no_new_markers(change.path, content_of(change.old), content_of(change.new))
        draft.put(change.path, content_of(change.new))
        answer.changes.add(path=change.path, kind=change.kind)
    check_growth(repo.head.tree, draft, (change.path for change in answer.changes), request.block_room)
    if answer.changes:
        summary = f"Restore {path or 'memory'} from {str(source.id)[:10]}"
        repo.commit(draft, request.actor, summary, [request.operation_id])
    answer.commit = str(repo.head.commit.id)
    return answer
