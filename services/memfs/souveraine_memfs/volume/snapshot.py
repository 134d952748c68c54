"""A consistent view of a volume for a backup, while writes go on.

Git's objects never change, so only the small files beside them need keeping: refs, keys and switches. An
owner's are read just before its next write, or when the backup comes to it.
"""

import os
import re
import threading
from collections.abc import Iterator
from pathlib import Path

from souveraine.errors import Damaged
from souveraine_memfs.storage.repository import Address
from souveraine_memfs.volume.layout import Layout

_LEFT_OUT = re.compile(r"(memory\.git/(objects|hooks)|index\.sqlite3.*|damaged-.*|.*\.lock|[^/]*\.new)")
_TIP = re.compile(rb"^[0-9a-f]{40}\b", re.MULTILINE)

SmallFiles = dict[str, bytes]
"""File contents, by their paths in a repository's folder."""


class VolumeSnapshot:
    """Make it while writes are paused. Its methods block."""

    def __init__(self, layout: Layout) -> None:
        self._data_dir = layout.data_dir
        self.owners = layout.owners()
        self.deleted = layout.deleted_agents()
        self.uncopied = set(self.owners)
        """The owners whose objects the backup has yet to copy."""
        self.erased: set[str] = set()
        """Those of them whose history was replaced first, so that the kept refs name nothing."""
        self._unread = dict(self.owners)
        self._kept: dict[Address, SmallFiles | OSError] = {}
        self._lock = threading.Lock()

    def keep(self, owner_id: str) -> None:
        """Copies an owner's small files, once. It never fails, since a write is waiting for it."""
        with self._lock:
            for address in self._unread.pop(owner_id, ()):
                try:
                    self._kept[address] = dict(_small_files(self._data_dir / address.folder, ""))
                except OSError as error:
                    self._kept[address] = error

    def take(self, address: Address) -> SmallFiles:
        self.keep(address.owner_id)
        files = self._kept.pop(address)
        if isinstance(files, OSError):
            raise Damaged(f"cannot read {files.filename}: {files.strerror}")
        return files


def tips(files: SmallFiles) -> bytes:
    """The commits that the refs name, one a line."""
    refs = (
        data
        for path, data in files.items()
        if path.startswith(("memory.git/refs/", "memory.git/packed-refs"))
    )
    return b"".join(tip + b"\n" for data in refs for tip in _TIP.findall(data))


def _small_files(root: Path, folder: str) -> Iterator[tuple[str, bytes]]:
    with os.scandir(root / folder) as entries:
        for entry in entries:
            if _LEFT_OUT.fullmatch(path := folder + entry.name):
                continue
            if entry.is_dir():
                yield from _small_files(root, f"{path}/")
            else:
                yield path, (root / path).read_bytes()
