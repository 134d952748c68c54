"""Where a document's text lies in a repository, and what documents are called.

The text is kept in numbered parts, which for a PDF are its pages. A folder's documents are in their user's
shared repository, and attachments in their agent's own.
"""

import re
import unicodedata
from collections.abc import Collection
from itertools import count
from pathlib import PurePosixPath

from souveraine.domain.text import printable_line
from souveraine.errors import Invalid

ROOT = "archive/documents"
ATTACHMENTS = "attachments"
MAX_NAME_CHARACTERS = 256
DOCUMENT_FOLDER = re.compile(rf"{ROOT}/(?:{ATTACHMENTS}|source-[0-9a-f-]{{36}})/(file-[0-9a-f-]{{36}})")
_PART = re.compile(rf"{DOCUMENT_FOLDER.pattern}/(\d{{4}})\.txt")


def part_path(document_folder: str, number: int) -> str:
    return f"{document_folder}/{number:04}.txt"


def part_at(path: str) -> tuple[str, int] | None:
    """The id of the document whose text is at this path, and the part's number."""
    return (found[1], int(found[2])) if (found := _PART.fullmatch(path)) else None


def read_scope(full_name: str) -> str:
    """The constitution knows a document as FOLDER/FILE. No name can climb out of its folder."""
    pieces = (piece if piece.strip(". ") else "_" for piece in re.split(r"[/\\]", full_name))
    return f"read:memory/{ROOT}/{'/'.join(pieces)}"


def checked_name(given: str) -> str:
    """A folder's or a file's name, on one line, and with its accents as they are typed."""
    given = unicodedata.normalize("NFC", given)
    if len(given) > MAX_NAME_CHARACTERS:
        raise Invalid(f"a name may have {MAX_NAME_CHARACTERS} characters")
    if not (name := printable_line(given, MAX_NAME_CHARACTERS)):
        raise Invalid("a name cannot be blank")
    return name


def unused_name(name: str, taken: Collection[str]) -> str:
    """The name itself, or else `report_(1).pdf` and so on, as in Letta."""
    suffix = PurePosixPath(name).suffix
    numbered = (f"{name.removesuffix(suffix)}_({number}){suffix}" for number in count(1))
    return next(each for each in numbered if each not in taken) if name in taken else name
