"""Size limits for blocks: each has its own, and together they must fit the agent's prompt."""

from collections.abc import Iterable

import pygit2

from souveraine.domain.blocks import DEFAULT_LIMIT, ROOT_INDEX, block_tokens, blocks_in, check_block_room
from souveraine.errors import Conflict, Invalid
from souveraine.v1.memfs_pb2 import BlockRoom, File
from souveraine_memfs.content.draft import Draft
from souveraine_memfs.content.files import to_file


def check_growth(
    before: pygit2.Tree | None,
    after: Draft,
    paths: Iterable[str],
    room: BlockRoom | None,
    *,
    shared: bool = False,
) -> None:
    """Refuses growth past a limit among `paths`. A block that is too large already can always shrink."""
    wanted = {
        path for path in paths if "/" not in path or path.startswith("blocks/" if shared else "system/")
    }
    if not wanted:
        return
    old, new = (_blocks(draft, wanted, shared=shared) for draft in (Draft(before), after))
    # A block that was moved or renamed has not grown.
    bodies = {file.body for file in old.values() if file.path not in new}
    for path, file in new.items():
        if not shared and (label := shadowing_label(path, after, room)):
            raise Conflict(
                f"a shared block has the label {label}, and would hide {path}; edit that block instead"
            )
        limit, size = file.frontmatter.limit or DEFAULT_LIMIT, len(file.body)
        if size > max(limit, len(old[path].body) if path in old else 0) and file.body not in bodies:
            raise Invalid(
                f"{'the block' if shared else path} would have {size} characters, over its limit of {limit}; "
                "shorten it, or give it a higher limit"
            )
    check_block_room(room, block_tokens(new.values()) - block_tokens(old.values()))


def shadowing_label(path: str, draft: Draft, room: BlockRoom | None) -> str | None:
    """The label of the shared block that the agent sees in place of a file at this path."""
    if not (room and room.shared_labels) or path == ROOT_INDEX:
        return None
    layout = [File(path=ROOT_INDEX)] * (draft.get(ROOT_INDEX) is not None)
    labels = (label for label, file in blocks_in([*layout, File(path=path)]).items() if file.path == path)
    return next((label for label in labels if label in room.shared_labels), None)


def _blocks(draft: Draft, paths: set[str], *, shared: bool) -> dict[str, File]:
    contents = {path: draft.get(path) for path in {*paths, ROOT_INDEX}}
    files = [to_file(path, content) for path, content in contents.items() if content is not None]
    return {
        file.path: file for file in (files if shared else blocks_in(files).values()) if file.path in paths
    }
