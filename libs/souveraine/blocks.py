"""Memory blocks: the Markdown files under `system/`, which every prompt holds."""

import re
from collections.abc import Collection, Iterable

from souveraine.v1.memfs_pb2 import File

BLOCK_PATTERNS = ("system/**",)
TREE_LABEL = "memory_filesystem"
"""The block that is no file: it shows the current tree."""
MANDATE_LABEL = "subconscious.n1"
"""The block that shows Aster's mandate, which is `MANDATE_PATH` in her own repository."""
MANDATE_PATH = "system/subconscious.md"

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


def is_untouched_default(file: File) -> bool:
    if file.path not in DEFAULT_BLOCKS or file.protected:
        return False
    text = "(.+, )?".join(map(re.escape, DEFAULT_BLOCKS[file.path][1].split("{name}")))
    return bool(re.fullmatch(text, file.body))


def blocks_in(files: Iterable[File]) -> dict[str, File]:
    """By label, which is the path without `system/` and `.md`."""
    return {
        file.path[len("system/") : -len(".md")]: file
        for file in files
        if file.path.startswith("system/") and file.path.lower().endswith(".md")
    }


def label_groups(labels: Collection[str]) -> tuple[list[str], list[str]]:
    """Identity and covenant; then human, state and the rest. An unused alternative joins the rest."""

    def first_found(*alternatives: str) -> list[str]:
        for wanted in alternatives:
            matches = str.startswith if wanted.endswith("/") else str.__eq__
            if found := [label for label in labels if matches(label.lower(), wanted)]:
                return sorted(found)
        return []

    identity = first_found("identity/", "persona", "persona/identity") + first_found("covenant/")
    others = first_found("human/", "human") + first_found("state")
    return identity, others + sorted(set(labels) - {*identity, *others, TREE_LABEL})
