"""What the readers of ChatGPT's and Claude's conversations share."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Annotated

from pydantic import AfterValidator

from souveraine.domain.imports.items import Writing
from souveraine.domain.text import clean

_LATEST = 32_503_680_000

Moment = datetime | None
Id = Annotated[str, AfterValidator(clean)]


def seconds(moment: Moment) -> float:
    """Since the epoch, or 0 if the time is missing or impossible."""
    since = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() if moment else 0
    return since if 0 < since < _LATEST else 0


def branch_to(leaf: str | None, parents: Mapping[str, str | None]) -> list[str]:
    """The ids from the root to the leaf."""
    branch: dict[str, None] = {}
    while leaf is not None and leaf in parents and leaf not in branch:
        branch[leaf] = None
        leaf = parents[leaf]
    return list(reversed(branch))


def note(source: str, name: str, text: str) -> Writing:
    return Writing(kind="note", name=name, path=f"imported/{source}/{name}", text=clean(text).strip() + "\n")
