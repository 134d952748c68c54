"""Blocks' labels and ids. A label that cannot be a path gets a stand-in, but is shown as it came."""

import json
import re
import uuid
from collections.abc import Collection, Iterable, Sequence
from itertools import chain, count

from souveraine.domain.blocks import MANDATE_LABEL, ROOT_LABEL, TREE_LABEL, blocks_in
from souveraine.domain.frontmatter import other_fields
from souveraine.domain.ids import derived_id
from souveraine.store.agent.agents import Agent
from souveraine.v1.memfs_pb2 import File, Frontmatter

ORIGINAL_LABEL = "original_label"
_MOST_LEVELS = 10
_PART_BYTES = 200
_LABEL_BYTES = 900
_GIT_NAME = re.compile(r"(\.git(modules|attributes)?|\w{0,6}~\d+)[. ]*(:|$)", re.IGNORECASE)


def storable_label(label: str) -> str:
    """The nearest label that is a clean path under `system/`."""
    printable = "".join(c if c.isprintable() else "_" for c in _shortened(label, _LABEL_BYTES))
    parts = [part for part in re.split(r"[/\\]", printable) if part.strip(". ")]
    while parts[1:] and parts[0] == "system":
        del parts[0]
    if len(parts) > _MOST_LEVELS:
        parts[_MOST_LEVELS - 1 :] = ["-".join(parts[_MOST_LEVELS - 1 :])]
    *folders, name = [_shortened("_" * bool(_GIT_NAME.match(p)) + p, _PART_BYTES) for p in parts] or ["block"]
    # A folder called `x.md` would stand in the way of the block `x`.
    stored = "/".join([*(re.sub(r"(?i)\.(?=md$)", "_", folder) for folder in folders), name])
    means_more = stored in (ROOT_LABEL, TREE_LABEL, MANDATE_LABEL) and stored != label.removeprefix("system/")
    return f"_{stored}" if means_more else stored


def free_label(label: str, taken: Sequence[Collection[str]]) -> str:
    """The label, with a number after it if any of the collections already has it."""
    candidates = chain([label], (f"{label}-{number}" for number in count(2)))
    return next(each for each in candidates if not any(each in labels for labels in taken))


def labelled_blocks(agent: Agent, files: Iterable[File]) -> dict[str, File]:
    """The agent's blocks by stored label, each ready for `shown_label`."""
    blocks = {label: file for label, file in blocks_in(files).items() if label != file.path}
    for label, original in agent.config.original_labels.items():
        if label in blocks and label not in agent.config.shared_blocks:
            set_original_label(blocks[label].frontmatter, original)
    return blocks


def shown_label(label: str, file: File) -> str:
    original = other_fields(file.frontmatter).get(ORIGINAL_LABEL)
    return original if isinstance(original, str) else label


def set_original_label(frontmatter: Frontmatter, original: str | None) -> None:
    """Sets the label that clients are shown. In a write, None removes it."""
    frontmatter.other = json.dumps(other_fields(frontmatter) | {ORIGINAL_LABEL: original})


def held_block_id(agent: Agent, label: str) -> str:
    config = agent.config
    return config.shared_blocks.get(label) or config.own_block_ids.get(label) or block_id(agent.id, label)


def isolated_block_id(agent_id: str, path: str) -> str:
    """The slash in front keeps it apart from the id of any label."""
    return block_id(agent_id, f"/{path}")


def block_id(agent_id: str, label: str) -> str:
    """The id of an agent's own block. It begins as the agent's does, so no table is needed to find it."""
    own = uuid.UUID(derived_id("", agent_id, label)[1:])
    return f"block-{uuid.UUID(bytes=uuid.UUID(agent_id.removeprefix('agent-')).bytes[:8] + own.bytes[8:])}"


def _shortened(text: str, most_bytes: int) -> str:
    return text.encode()[:most_bytes].decode(errors="ignore")
