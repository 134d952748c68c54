"""The result of one check."""

from collections.abc import Awaitable
from dataclasses import dataclass
from typing import Literal

from souveraine.errors import SouveraineError


@dataclass(frozen=True)
class Finding:
    name: str
    status: Literal["ok", "warning", "failed"]
    detail: str
    remedy: str = ""


async def run_check(name: str, check: Awaitable[str], remedy: str) -> Finding:
    """Turns a check into a finding. `check` returns what it found, or raises what is wrong."""
    try:
        return Finding(name, "ok", await check)
    except SouveraineError as error:
        return Finding(name, "failed", str(error), remedy)
