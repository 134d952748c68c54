"""Git's objects as bytes, so that they can be made before it is known where they will be stored."""

import hashlib
import re
from bisect import bisect_left, insort
from typing import Literal

import pygit2
from pygit2.enums import FileMode

Kind = Literal["commit", "tree", "blob"]
NewObjects = dict[pygit2.Oid, tuple[Kind, bytes]]

_TREE_ENTRY = re.compile(rb"[^\0]+\0.{20}", re.DOTALL)


def object_id(kind: Kind, data: bytes) -> pygit2.Oid:
    whole = b"%b %d\0%b" % (kind.encode(), len(data), data)
    return pygit2.Oid(raw=hashlib.sha1(whole, usedforsecurity=False).digest())


def edited_tree(base: pygit2.Tree | None, edits: dict[str, tuple[FileMode, pygit2.Oid] | None]) -> bytes:
    """The tree with these entries set, or for None removed."""
    entries = _TREE_ENTRY.findall(b"" if base is None else base.read_raw())
    for text, new in edits.items():
        name = text.encode()
        for key in (name, name + b"/"):
            place = bisect_left(entries, key, key=_sort_key)
            if place < len(entries) and _sort_key(entries[place]) == key:
                del entries[place]
        if new:
            insort(entries, b"%o %b\0%b" % (new[0], name, new[1].raw), key=_sort_key)
    return b"".join(entries)


def _sort_key(entry: bytes) -> bytes:
    """Git sorts a folder as if its name ended in a slash."""
    mode, _, name = entry[:-21].partition(b" ")
    return name + b"/" if mode.endswith(b"40000") else name
