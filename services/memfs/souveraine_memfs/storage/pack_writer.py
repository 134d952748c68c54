"""Writes git objects into one pack file (see gitformat-pack). Loose objects would each cost a sync."""

import hashlib
import zlib
from typing import IO, Literal

import pygit2

Kind = Literal["commit", "tree", "blob"]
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
        whole = b"%b %d\0%b" % (kind.encode(), len(data), data)
        return pygit2.Oid(raw=hashlib.sha1(whole, usedforsecurity=False).digest())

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
