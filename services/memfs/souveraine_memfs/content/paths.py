"""Which paths a memory may hold, and who may write where."""

import re
import unicodedata

from souveraine.domain.blocks import ROOT_INDEX
from souveraine.domain.memory_paths import PROTECTED_FOLDERS
from souveraine.errors import Invalid
from souveraine.v1.memfs_pb2 import ACTOR_OPERATOR, Actor

MAX_DEPTH = 12
MAX_PATH_BYTES = 1024
MAX_NAME_BYTES = 255

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029]")
# Every spelling that some file system takes for a name that git acts on.
_GIT_NAME = re.compile(r"(\.git(modules|attributes)?|(gi\w{0,4}|g)?~\d+)[. ]*(:.*)?")
_RESERVED_FOLDER = re.compile(
    r"system|subconscious|journal|skills|schedules|archive(/passages(/[0-9a-f]{2})?)?", re.IGNORECASE
)


def check_path(path: str) -> None:
    if fault := _fault(path):
        raise Invalid(f"the path {path[:120]!r} {fault}")


def check_file_path(path: str) -> None:
    """`check_path`, and also refuses a file in the place of a folder that the server writes to."""
    check_path(path)
    if _RESERVED_FOLDER.fullmatch(path):
        raise Invalid(f"{path} is a folder; name a file inside it")


def _fault(path: str) -> str | None:
    names = path.split("/")
    if not path:
        return "is empty"
    if len(path.encode()) > MAX_PATH_BYTES or any(len(name.encode()) > MAX_NAME_BYTES for name in names):
        return f"is too long: a name may have {MAX_NAME_BYTES} bytes, and a path {MAX_PATH_BYTES}"
    if len(names) > MAX_DEPTH:
        return f"is more than {MAX_DEPTH} levels deep"
    if path.startswith("/") or re.match(r"[A-Za-z]:", path):
        return "must be relative to the memory's root"
    if "\\" in path or _CONTROL.search(path):
        return "holds a backslash or a control character"
    if any(not name.strip(". ") for name in names):
        return "has a part that is empty, `.` or `..`"
    if any(_GIT_NAME.fullmatch(_visible(name).lower()) for name in names):
        return "uses a name that belongs to git"
    return None


def _visible(name: str) -> str:
    return name if name.isascii() else "".join(c for c in name if unicodedata.category(c) != "Cf")


def may_write(actor: Actor.ValueType, path: str, *, read_only: bool) -> bool:
    """Whether the actor may change the file. `read_only` is the file's mark before the write."""
    if read_only:
        return actor == ACTOR_OPERATOR
    return all(actor in writers for folder, writers in PROTECTED_FOLDERS if folder.match(path))


def has_frontmatter(path: str) -> bool:
    return path.lower().endswith(".md") and path != ROOT_INDEX
