"""What reading a file gives, and its limits."""

from collections.abc import Callable
from dataclasses import dataclass, field

MAX_CHARACTERS = 20_000_000
TOO_LONG = f"it has more than the {MAX_CHARACTERS:,} characters of text that a document may have"
SCANNED = "it is scanned, with images but no text; run it through OCR first"

Progress = Callable[[int, int], None]
"""Is told how many pages have been read, and how many there are."""


@dataclass
class Reading:
    parts: list[str] = field(default_factory=list)
    remark: str = ""
    """What is missing from the text."""
