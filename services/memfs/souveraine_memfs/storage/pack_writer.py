"""Writes git objects into one pack file (see gitformat-pack). Loose objects would each cost a sync."""

import hashlib
import subprocess
import tempfile
import zlib
from pathlib import Path
from typing import IO

import pygit2

from souveraine_memfs.content.objects import Kind, NewObjects, object_id
from souveraine_memfs.storage.disk import fsync
from souveraine_memfs.storage.git_program import run_blocking

_TYPES = {"commit": 1, "tree": 2, "blob": 3}


class PackWriter:
    def __init__(self, file: IO[bytes] | None) -> None:
        """The file must be empty. With none, only the ids are worked out."""
        self._file = file
        self._count = 0
        if file:
            file.write(self._header())

    def add(self, kind: Kind, data: bytes) -> pygit2.Oid:
        if self._file:
            size = len(data)
            header = [_TYPES[kind] << 4 | size & 0xF]
            size >>= 4
            while size:
                header[-1] |= 0x80
                header.append(size & 0x7F)
                size >>= 7
            self._file.write(bytes(header) + zlib.compress(data, 1))
            self._count += 1
        return object_id(kind, data)

    def finish(self) -> None:
        """Completes the file with its count of objects and its checksum."""
        if file := self._file:
            file.seek(0)
            file.write(self._header())
            file.seek(0)
            digest = hashlib.sha1(usedforsecurity=False)
            while piece := file.read(2**20):
                digest.update(piece)
            file.write(digest.digest())
            file.flush()

    def _header(self) -> bytes:
        return b"PACK" + (2).to_bytes(4) + self._count.to_bytes(4)


def write_pack(repository: Path, objects: NewObjects) -> None:
    """Stores the objects with one sync."""
    with tempfile.TemporaryFile(dir=repository) as file:
        pack = PackWriter(file)
        for kind, data in objects.values():
            pack.add(kind, data)
        pack.finish()
        file.raw.seek(0)
        output = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
        if (
            done := run_blocking(repository, "git", "index-pack", "--stdin", stdin=file, **output)
        ).returncode:
            raise OSError(done.stderr.decode(errors="replace").strip())
    fsync(repository / "objects" / "pack")
