"""Cuts blocks short in a prompt that cannot hold them. The files stay whole."""

from collections.abc import Mapping
from dataclasses import dataclass

from souveraine.domain.blocks import block_text, block_tokens, label_groups
from souveraine.domain.text import clip, estimate_tokens
from souveraine.v1.memfs_pb2 import File

NOTICE = (
    "Your blocks are too large for your window, so parts of them are left out here. The files are whole. "
    "Tell the user, and shorten them: move what is seldom needed to files outside system/."
)
_SMALLEST_SHARE = 48


@dataclass(frozen=True)
class Truncation:
    texts: Mapping[str, str]
    """What the prompt shows of each block, by label. A block that is left out has no entry."""
    paths: list[str]
    """The paths of the blocks that are not shown whole, largest first."""


def truncate(blocks: Mapping[str, File], tokens: int) -> Truncation:
    """Fits blocks into `tokens`, cutting the largest most. Protected ones stay whole up to half the room."""
    order = [label for group in label_groups(blocks) for label in group]
    sizes = {label: block_tokens([blocks[label]]) for label in order}
    room = tokens - estimate_tokens(NOTICE) - 1
    shares = {label: sizes[label] for label in order if blocks[label].protected}
    if sum(shares.values()) > room // 2:
        shares = {}
    room -= sum(shares.values())
    kept, least = [], 0
    for label in order:
        if label not in shares and (least := least + min(sizes[label], _SMALLEST_SHARE)) <= room:
            kept.append(label)
    for done, label in enumerate(sorted(kept, key=sizes.__getitem__)):
        shares[label] = min(sizes[label], room // (len(kept) - done))
        room -= shares[label]
    cut = sorted(
        (label for label in order if shares.get(label, 0) < sizes[label]), key=lambda each: -sizes[each]
    )
    return Truncation(
        {label: clip(block_text(blocks[label]), share - 1) for label, share in shares.items()},
        [blocks[label].path for label in cut],
    )
