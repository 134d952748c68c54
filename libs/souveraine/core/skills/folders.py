"""Reads skills from a folder on disk. The files are read every time, so an edit shows at once."""

import errno
import os
import stat
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from threading import Lock

from cachetools import LRUCache, cached

from souveraine.domain import frontmatter
from souveraine.domain.skills import (
    FILE_NAME,
    MAX_BYTES,
    MAX_PER_TIER,
    MISFILED,
    Skill,
    Tier,
    is_misplaced_skill,
    is_skill_file,
    skill_from,
    too_large,
    too_many,
)

_MAX_ENTRIES = 1000
_CACHE_BYTES = 4 << 20


def skills_in(folder: Path, tier: Tier) -> list[Skill]:
    """Reads skills with blocking I/O. No link is followed in a project, since the agent can write there."""
    # Without O_NONBLOCK, opening a named pipe would wait for ever.
    flags = os.O_RDONLY | os.O_NONBLOCK | (os.O_NOFOLLOW if tier == "project" else 0)
    try:
        with ExitStack() as held:
            root = _open(held, folder, flags, None)
            is_file = _entries(root)
            names = [name for name in is_file if not name.startswith(".") and not is_file[name]]
            found = [
                _read(root, name, flags, tier, f"{folder.name}/{_shown(name)}")
                for name in names[:MAX_PER_TIER]
            ]
    except OSError as error:
        return [Skill(tier, folder.name, problem=_cause(error))]
    loose = (name for name in is_file if is_file[name] and is_misplaced_skill(name))
    found += [Skill(tier, f"{folder.name}/{_shown(name)}", problem=MISFILED) for name in loose]
    return found + [too_many(tier, folder.name)] * (len(names) > MAX_PER_TIER)


def _entries(folder: int) -> dict[str, bool]:
    """A folder's entries in order of name, each with whether it is a plain file."""
    with os.scandir(folder) as entries:
        found = [(e.name, e.is_file(follow_symlinks=False)) for e in islice(entries, _MAX_ENTRIES)]
    return dict(sorted(found))


def _read(root: int, name: str, flags: int, tier: Tier, path: str) -> Skill:
    try:
        with ExitStack() as held:
            folder = _open(held, name, flags, root)
            file_name = FILE_NAME
            if not os.access(file_name, os.F_OK, dir_fd=folder, follow_symlinks=False):
                file_name = next(filter(is_skill_file, _entries(folder)), FILE_NAME)
            path += f"/{file_name}"
            file = _open(held, file_name, flags, folder)
            if not stat.S_ISREG(os.fstat(file).st_mode):
                return Skill(tier, path, problem="it is not a plain file")
            content = os.read(file, MAX_BYTES + 1)
    except OSError as error:
        return Skill(tier, path, problem=_cause(error))
    return too_large(tier, path) if len(content) > MAX_BYTES else _parsed(tier, path, content)[0]


@cached(LRUCache(_CACHE_BYTES, lambda parsed: parsed[1] + 500), lock=Lock())
def _parsed(tier: Tier, path: str, content: bytes) -> tuple[Skill, int]:
    """Parses a skill's file. It also returns the size by which the cache counts it."""
    try:
        document = frontmatter.parse(content.decode())
    except UnicodeDecodeError:
        document = frontmatter.Document("", problem="the file is not UTF-8 text")
    return skill_from(tier, path, document.fields, document.body, document.problem), len(content)


def _open(held: ExitStack, path: str | Path, flags: int, inside: int | None) -> int:
    descriptor = os.open(path, flags, dir_fd=inside)
    held.callback(os.close, descriptor)
    return descriptor


def _shown(name: str) -> str:
    return os.fsencode(name).decode(errors="replace")


def _cause(error: OSError) -> str:
    return "it is a symbolic link" if error.errno == errno.ELOOP else f"it cannot be read: {error.strerror}"
