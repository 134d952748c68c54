"""A map of a memory that is short enough for every prompt."""

from collections import deque

import pygit2

from souveraine.domain.blocks import ISOLATED_FOLDER

BUSY_FOLDERS = frozenset({"journal", "archive", "subconscious", "beliefs", ISOLATED_FOLDER})
"""Folders that change all the time. Showing what they hold would spoil providers' prompt caches."""

_MAX_BYTES = 900
_MAX_LINE_BYTES = 220


def outline(tree: pygit2.Tree, *, cloister: bool) -> str:
    """A line for each folder, shallowest first, for as long as there is room."""
    lines: list[str] = []
    room = _MAX_BYTES
    waiting = deque([("", tree)])
    while waiting:
        path, folder = waiting.popleft()
        entries = [entry for entry in folder if path or entry.name not in BUSY_FOLDERS]
        # Folders come first, so that a crowd of files cannot hide one.
        entries.sort(key=lambda entry: (not isinstance(entry, pygit2.Tree), entry.name != "system"))
        names = [f"{entry.name}{'/' * isinstance(entry, pygit2.Tree)}" for entry in entries]
        always = ["journal/", "archive/", "subconscious/"] if cloister and not path else []
        line = _line(path or "./", always + names)
        room -= len(line.encode()) + 1
        if room < 0:
            lines.append("(more folders not shown)")
            break
        lines.append(line)
        waiting.extend((f"{path}{e.name}/", e) for e in entries if isinstance(e, pygit2.Tree))
    return "\n".join(lines)


def _line(folder: str, names: list[str]) -> str:
    shown: list[str] = []
    room = _MAX_LINE_BYTES
    for name in names:
        room -= len(name.encode()) + 2
        if room < 0:
            shown.append(f"{len(names) - len(shown)} more")
            break
        shown.append(name)
    return f"{folder}: {', '.join(shown)}"
