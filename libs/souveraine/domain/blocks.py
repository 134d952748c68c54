"""Memory blocks: the Markdown files under `system/`, which every prompt holds.

A memory with a `MEMORY.md` at its root has Letta Code's root layout. The Markdown files beside that one are
blocks too, and a new block goes there unless its label has a slash.
"""

import re
from collections.abc import Collection, Iterable

from souveraine.domain.stray_files import is_stray
from souveraine.domain.text import estimate_tokens, one_line
from souveraine.errors import Invalid
from souveraine.v1.memfs_pb2 import BlockRoom, File

BLOCK_PATTERNS = ("system/**",)
"""The globs that read all blocks. In the root layout, memfs adds the root's Markdown files."""
ROOT_LABEL = "MEMORY"
ROOT_INDEX = f"{ROOT_LABEL}.md"
LATEST_REFLECTION = "latest_reflection.md"
"""A file at the root that is never a block, since the prompt has a section for it."""
TREE_LABEL = "memory_filesystem"
"""The label of a block that has no file and shows the memory's current tree."""
MANDATE_LABEL = "subconscious.n1"
"""The block that shows Aster's mandate, which is `MANDATE_PATH` in her own repository."""
MANDATE_PATH = "system/subconscious.md"
ISOLATED_FOLDER = "isolated_blocks"
"""Holds the copies of blocks that single conversations have, in a folder for each."""
DEFAULT_LIMIT = 100_000
"""The most characters in a block that has no limit of its own."""

_ABOUT_ASTER = (
    "After each reply, Aster completes what was promised, verifies what was said, "
    "saves what matters and surfaces what is urgent.\n"
)
DEFAULT_BLOCKS = {
    "system/persona.md": ("Who I am", "I am {name}a helpful assistant with a lasting memory.\n"),
    "system/human.md": ("What I know about the person I talk with", ""),
    "system/state.md": ("What I am working on now", ""),
    "system/subconscious.md": ("What Aster, my subconscious, does", _ABOUT_ASTER),
}
"""The description and text of the editable blocks that a new agent starts with."""


def path_of(label: str) -> str:
    return f"system/{label.removeprefix('system/')}.md"


def root_layout_path(path: str) -> str:
    """Maps a block's path under `system/` to its path in the root layout. Other paths are unchanged."""
    name = path.removeprefix("system/")
    return name if name.endswith(".md") and "/" not in name and name != LATEST_REFLECTION else path


def candidate_paths(path: str) -> list[str]:
    """The paths whose presence `locate_block` needs to know."""
    return [ROOT_INDEX, root_layout_path(path), path]


def locate_block(path: str, present: Collection[str]) -> str:
    """Where the block with this `system/` path is, or would be made, given the paths that are present."""
    if ROOT_INDEX in present and (root_layout_path(path) in present or path not in present):
        return root_layout_path(path)
    return path


def is_untouched_default(file: File) -> bool:
    default = DEFAULT_BLOCKS.get(file.path) or DEFAULT_BLOCKS.get(f"system/{file.path}")
    if default is None or file.protected:
        return False
    text = "(.+, )?".join(map(re.escape, default[1].split("{name}")))
    return bool(re.fullmatch(text, file.body))


def block_text(file: File) -> str:
    """A block as a prompt shows it: a heading, then its text."""
    heading = f"## {file.path}{' (read-only)' if file.protected else ''}"
    if file.problem:
        heading += f" ({file.problem}; tell the user)"
        if not file.path.lower().endswith((".md", ".txt")):
            return heading  # Such as a picture.
    if description := one_line(file.frontmatter.description):
        heading += f": {description}"
    return f"{heading}\n{file.body.strip()}".rstrip()


def block_tokens(files: Iterable[File]) -> int:
    return sum(estimate_tokens(block_text(file)) + 1 for file in files)


def check_block_room(room: BlockRoom | None, growth: int) -> None:
    """Raises `Invalid` if the blocks would grow by more tokens than there is room for."""
    if room is not None and room.window and growth > room.tokens:
        raise Invalid(
            f"this adds about {growth:,} tokens to the blocks, which are in every prompt, and "
            f"{room.agent_name} has room for {room.tokens:,} more in its window of {room.window:,}. "
            "Shorten a block, keep the text in a file such as notes/topic.md, or use a larger window"
        )


def merged_block(base: File, ours: File, theirs: File) -> File:
    """Merges two edits of one block. Where both changed a line, both new lines stay."""
    frontmatter = theirs.frontmatter if ours.frontmatter == base.frontmatter else ours.frontmatter
    if theirs.body == base.body:
        return File(body=ours.body, frontmatter=frontmatter)
    before, mine = set(base.body.split("\n")), ours.body.split("\n")
    removed = before - {*mine, ""}
    kept = [line for line in theirs.body.split("\n") if line not in removed]
    known = before.union(kept)
    return File(body="\n".join(kept + [line for line in mine if line not in known]), frontmatter=frontmatter)


def blocks_in(files: Iterable[File]) -> dict[str, File]:
    """The blocks among some files, by label, which is the path without `system/` and `.md`.

    A file at the root hides one of the same name in `system/`. Any other file under `system/` is in prompts
    too. It has no label, so its path is its key.
    """
    by_path = {file.path: file for file in files}
    paths = [path for path in by_path if path.startswith("system/") and path.lower().endswith(".md")]
    if ROOT_INDEX in by_path:
        paths += [path for path in by_path if root_layout_path(f"system/{path}") == path]
    blocks = {path.removeprefix("system/")[: -len(".md")]: by_path[path] for path in paths}
    others = by_path.keys() - {file.path for file in blocks.values()}
    shown = (p for p in others if p.startswith("system/") and not (p.endswith(".md") or is_stray(p)))
    return blocks | {path: by_path[path] for path in shown}


def label_groups(labels: Collection[str]) -> tuple[list[str], list[str]]:
    """Orders labels for the prompt in two groups: identity and covenant, then human, state and the rest."""

    def first_found(*alternatives: str) -> list[str]:
        for wanted in alternatives:
            matches = str.startswith if wanted.endswith("/") else str.__eq__
            if found := [label for label in labels if matches(label.lower(), wanted)]:
                return sorted(found)
        return []

    identity = first_found("identity/", "persona", "persona/identity") + first_found("covenant/")
    others = first_found("human/", "human") + first_found("state")
    return identity, others + sorted(set(labels) - {*identity, *others, TREE_LABEL})


def shared_path(block_id: str) -> str:
    """Where a shared block is in its user's repository."""
    return f"blocks/{block_id[-2:]}/{block_id}.md"


def isolated_path(conversation_id: str, label: str) -> str:
    return f"{ISOLATED_FOLDER}/{conversation_id}/{label}.md"


def is_isolated(path: str) -> bool:
    return path.partition("/")[0].lower() == ISOLATED_FOLDER
