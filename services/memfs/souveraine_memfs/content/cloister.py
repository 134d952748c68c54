"""The Cloister: a new agent's default files. Those under system/ are in every prompt, so are short."""

from collections.abc import Sequence

from souveraine.domain.blocks import (
    DEFAULT_BLOCKS,
    MANDATE_LABEL,
    MANDATE_PATH,
    ROOT_INDEX,
    ROOT_LABEL,
    path_of,
    root_layout_path,
)
from souveraine.domain.text import printable_line
from souveraine.errors import Invalid
from souveraine.v1 import memfs_pb2 as pb
from souveraine_memfs.content.block_limits import check_growth
from souveraine_memfs.content.draft import Draft
from souveraine_memfs.content.edits import apply_changes

_MANDATE = """\
Complete: do what the assistant promised and did not do.
Verify: check its answer against the memory and the tool results.
Persist: save lasting facts about the user.
Surface: raise what is urgent. Most exchanges need nothing.
"""
_MEMORY = {
    **DEFAULT_BLOCKS,
    "system/covenant/covenant.md": ("What I always hold to", "I tell the truth and keep my promises.\n"),
    "subconscious/pending.md": ("Thoughts that can wait", "# Pending\n"),
    "subconscious/intrusive.md": ("Thoughts to surface next", "# Intrusive\n"),
    "subconscious/sent.md": ("Thoughts that have surfaced", "# Sent\n"),
}
_SUBCONSCIOUS = {
    "system/persona.md": (
        "Who Aster is",
        "I am Aster, an agent's subconscious. I review each exchange and act only on what it shows.\n",
    ),
    MANDATE_PATH: ("Aster's mandate", _MANDATE),
    "ledger/commitments.md": ("Promises that the agent made", ""),
    "ledger/assumptions.md": ("What is taken as true but not verified", ""),
    "ledger/patterns.md": ("Behaviour that recurs", ""),
    "ledger/drift_log.md": ("Where action differed from intention", ""),
    "ledger/relationships.md": ("Shifts in tone and trust", ""),
    "ledger/infrastructure.md": ("System errors and resource limits", ""),
}
_BY_KIND = {pb.REPOSITORY_KIND_MEMORY: _MEMORY, pb.REPOSITORY_KIND_SUBCONSCIOUS: _SUBCONSCIOUS}


def defaults(kind: pb.RepositoryKind.ValueType, name: str = "", *, root: bool = False) -> list[pb.Change]:
    called = f"{printable_line(name, 100)}, " if name.strip() else ""
    return [
        pb.Change(
            path=root_layout_path(path) if root else path,
            write=body.format(name=called),
            frontmatter=pb.Frontmatter(description=about),
        )
        for path, (about, body) in _BY_KIND.get(kind, {}).items()
    ]


def first_drafts(name: str, files: Sequence[pb.File]) -> tuple[Draft, Draft]:
    """The first files of the agent and of Aster. A given file with no description keeps the default's."""
    if len({file.path for file in files}) < len(files):
        raise Invalid("two of the agent's files have the same path")
    memory, subconscious = Draft(None), Draft(None)
    given = [pb.Change(path=file.path, write=file.body, frontmatter=file.frontmatter) for file in files]
    root = any(file.path == path_of(ROOT_LABEL) for file in files)
    apply_changes(memory, pb.ACTOR_OPERATOR, defaults(pb.REPOSITORY_KIND_MEMORY, name, root=root))
    apply_changes(subconscious, pb.ACTOR_OPERATOR, defaults(pb.REPOSITORY_KIND_SUBCONSCIOUS))
    mandates = [change for change in given if change.path == path_of(MANDATE_LABEL)]
    for mandate in mandates:
        given.remove(mandate)
        mandate.path = MANDATE_PATH
    for change in given if root else ():
        change.path = root_layout_path(change.path)
    apply_changes(memory, pb.ACTOR_OPERATOR, given)
    apply_changes(subconscious, pb.ACTOR_OPERATOR, mandates)
    # The root's index has no frontmatter to hold a higher limit.
    check_growth(None, memory, [change.path for change in given if change.path != ROOT_INDEX], None)
    return memory, subconscious
