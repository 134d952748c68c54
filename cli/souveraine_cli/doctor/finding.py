"""The result of one check."""

from collections.abc import Awaitable
from dataclasses import dataclass
from typing import Literal

from souveraine.errors import SouveraineError

_MOST_SHOWN = 20


@dataclass(frozen=True)
class Finding:
    name: str
    status: Literal["ok", "warning", "failed"]
    detail: str
    remedy: str = ""


def shortened(findings: list[Finding]) -> list[Finding]:
    """The first findings of one check, and how many more there are."""
    if (more := len(findings) - _MOST_SHOWN) <= 0:
        return findings
    return [*findings[:_MOST_SHOWN], Finding(findings[0].name, "warning", f"and {more} more")]


async def run_check(name: str, check: Awaitable[str], remedy: str) -> Finding:
    """Turns a check into a finding. `check` returns what it found, or raises what is wrong."""
    try:
        return Finding(name, "ok", await check)
    except SouveraineError as error:
        return Finding(name, "failed", str(error), remedy)
