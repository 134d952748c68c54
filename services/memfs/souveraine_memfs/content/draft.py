"""`Draft`: edits to a git tree, held in memory until all of them have been accepted."""

from collections.abc import Iterator

import pygit2
from pygit2.enums import FileMode

from souveraine.errors import Conflict
from souveraine_memfs.content.objects import Kind, NewObjects, edited_tree, object_id


def lookup(tree: pygit2.Tree | None, path: str) -> pygit2.Object | None:
    if tree is None or not path:
        return tree
    try:
        return tree[path]
    except KeyError:
        return None


def subtree(tree: pygit2.Tree | None, path: str) -> pygit2.Tree | None:
    found = lookup(tree, path)
    return found if isinstance(found, pygit2.Tree) else None


class Draft:
    """A folder: its tree in `base`, with edits laid over it. Paths must have been checked."""

    def __init__(self, base: pygit2.Tree | None) -> None:
        self.base = base
        self._edits: dict[str, bytes | Draft | None] = {}
        self._opened: dict[str, Draft] = {}
        """Folders that were read. libgit2 would parse a large one again for each file in it."""

    def get(self, path: str) -> bytes | None:
        name, _, rest = path.partition("/")
        entry = self._entry(name)
        if rest:
            return entry.get(rest) if isinstance(entry, Draft) else None
        return entry if isinstance(entry, bytes) else None

    def is_folder(self, path: str) -> bool:
        name, _, rest = path.partition("/")
        entry = self._entry(name)
        return isinstance(entry, Draft) and (entry.is_folder(rest) if rest else not entry._is_empty())

    def names(self, folder: str) -> list[str]:
        """The names of the files and folders in a folder."""
        if folder:
            name, _, rest = folder.partition("/")
            entry = self._entry(name)
            return entry.names(rest) if isinstance(entry, Draft) else []
        names = {entry.name or "" for entry in self.base or ()} | self._edits.keys()
        return sorted(name for name in names if self._edits.get(name, b"") is not None)

    def put(self, path: str, content: bytes | None) -> None:
        """Sets a file's content. None removes the file, and with it any folder left empty."""
        *parents, name = path.split("/")
        folder = self
        for depth, parent in enumerate(parents, 1):
            entry = folder._entry(parent)
            if isinstance(entry, bytes):
                raise Conflict(f"{'/'.join(parents[:depth])} is a file, so {path} cannot be inside it")
            entry = folder._edits[parent] = entry or Draft(None)
            folder = entry
        if folder.is_folder(name):
            raise Conflict(f"{path} is a folder; name a file inside it")
        folder._edits[name] = content

    def written(self, prefix: str = "") -> Iterator[tuple[str, bytes]]:
        for name, entry in self._edits.items():
            if isinstance(entry, bytes):
                yield prefix + name, entry
            elif entry is not None:
                yield from entry.written(f"{prefix}{name}/")

    def build(self, objects: NewObjects) -> pygit2.Oid:
        """Adds the edited files and folders to `objects`, and returns the tree's id."""

        def add(kind: Kind, data: bytes) -> pygit2.Oid:
            objects[oid := object_id(kind, data)] = kind, data
            return oid

        edits: dict[str, tuple[FileMode, pygit2.Oid] | None] = dict.fromkeys(self._edits)
        for name, entry in self._edits.items():
            if isinstance(entry, bytes):
                old = lookup(self.base, name)
                executable = old is not None and old.filemode == FileMode.BLOB_EXECUTABLE
                edits[name] = FileMode.BLOB_EXECUTABLE if executable else FileMode.BLOB, add("blob", entry)
            elif entry is not None and not entry._is_empty():
                edits[name] = FileMode.TREE, entry.build(objects)
        return add("tree", edited_tree(self.base, edits))

    def _entry(self, name: str) -> "bytes | Draft | None":
        if name in self._edits:
            return self._edits[name]
        if name in self._opened:
            return self._opened[name]
        found = lookup(self.base, name)
        if isinstance(found, pygit2.Tree):
            return self._opened.setdefault(name, Draft(found))
        return found.data if isinstance(found, pygit2.Blob) else None

    def _is_empty(self) -> bool:
        if self.base is not None and any(entry.name not in self._edits for entry in self.base):
            return False
        return all(e is None or (isinstance(e, Draft) and e._is_empty()) for e in self._edits.values())
