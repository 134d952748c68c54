"""The file that takes a fact, when the user has named one."""

import re

from souveraine.domain.blocks import LATEST_REFLECTION, ROOT_INDEX, locate_block, path_of
from souveraine.domain.facts.book import FactBook
from souveraine.domain.facts.lines import ARCHIVE_FOLDER

_PATH = re.compile(r"\w[\w-]{0,60}(/\w[\w-]{0,60}){0,4}")
_KEPT_BY_THE_SERVER = (
    "journal/",
    "schedules/",
    "skills/",
    "subconscious/",
    "archive/passages/",
    "ledger/",
    ARCHIVE_FOLDER,
)


def destination(named: str, book: FactBook) -> str:
    """Empty, for the human block, unless `named` is plainly another file. She never starts a new block."""
    stem, blocks = named.strip("/ ").removesuffix(".md"), book.block_paths
    if not _PATH.fullmatch(stem):
        return ""
    for block in sorted(blocks):
        if path_of(block.lower()[: -len(".md")]) == path_of(stem.lower()) and block != LATEST_REFLECTION:
            return locate_block(block, blocks)
    path = f"{stem}.md"
    if path.lower().startswith("system/covenant/"):
        return path  # To be refused, so that the user hears of the attempt.
    is_path = "/" in stem or (named.endswith(".md") and ROOT_INDEX not in blocks)
    return path if is_path and not path.lower().startswith(("system/", *_KEPT_BY_THE_SERVER)) else ""
