"""Writes the backup's file: a gzipped tar archive, streamed so that it can go to a pipe."""

import gzip
import io
import os
import stat
import tarfile
import time
from contextlib import suppress
from pathlib import Path
from typing import IO

from souveraine_cli.backup.contents import Warn

_MAX_DEPTH = 200
_MAX_PATH_BYTES = 3000
"""Leaves room for the data folder's own path within the system's limit."""
_READ = os.O_RDONLY | os.O_NONBLOCK


class BackupWriter:
    def __init__(self, file: IO[bytes], fault: Warn) -> None:
        """`fault` is called for each file that is left out or copied only in part."""
        self.entries = 0
        self._fault = fault
        self._gzip = gzip.GzipFile("", "wb", compresslevel=3, fileobj=file)
        self._remaining = 0
        self._size = 0

    def begin(self, name: str, size: int) -> None:
        """Starts a private file, whose content is then given to `write`."""
        entry = tarfile.TarInfo(name)
        entry.size, entry.mode, entry.mtime = size, 0o600, int(time.time())
        self._begin(entry)

    @property
    def in_file(self) -> bool:
        return self._remaining > 0

    def write(self, data: bytes) -> None:
        self._remaining -= self._gzip.write(data)
        if data and not self._remaining:
            self._gzip.write(bytes(-self._size % tarfile.BLOCKSIZE))

    def add_bytes(self, name: str, data: bytes) -> None:
        self.begin(name, len(data))
        self.write(data)

    def add_path(self, name: str, path: Path) -> None:
        """Adds a file or a whole folder. `path` may be a link; links inside it are kept as links."""
        self._add_open(name, os.open(path, _READ))

    def finish(self) -> None:
        self._gzip.write(bytes(2 * tarfile.BLOCKSIZE))
        self._gzip.close()

    def abandon(self) -> None:
        with suppress(OSError):
            self._gzip.close()

    def _begin(self, entry: tarfile.TarInfo) -> None:
        self._gzip.write(entry.tobuf())
        self._remaining = self._size = entry.size
        self.entries += 1

    def _add_open(self, name: str, descriptor: int) -> None:
        try:
            status = os.fstat(descriptor)
            entry = tarfile.TarInfo(name)
            entry.mode, entry.mtime = status.st_mode & 0o777, int(status.st_mtime)
            if stat.S_ISDIR(status.st_mode):
                entry.type = tarfile.DIRTYPE
                self._begin(entry)
                for child in sorted(os.listdir(descriptor)):
                    self._add_child(f"{name}/{child}", child, descriptor)
            elif stat.S_ISREG(status.st_mode):
                entry.size = status.st_size
                self._begin(entry)
                while self.in_file:
                    wanted = min(self._remaining, 64 * io.DEFAULT_BUFFER_SIZE)
                    # The size is written already, so a file that has shrunk is filled up.
                    self.write(os.read(descriptor, wanted) or bytes(wanted))
                if os.lseek(descriptor, 0, os.SEEK_CUR) < entry.size:
                    self._fault(f"{name[:300]} shrank while it was copied, so its copy ends in zeros")
        finally:
            os.close(descriptor)

    def _left_out(self, name: str, reason: str) -> None:
        self._fault(f"{name[:300]} is left out: {reason}")

    def _add_child(self, name: str, child: str, folder: int) -> None:
        """Adds an entry by descriptor, so that an agent cannot swap in a link to the server's own files."""
        if name.count("/") > _MAX_DEPTH or len(os.fsencode(name)) > _MAX_PATH_BYTES:
            return self._left_out(name, "its path is too long")
        link, descriptor = tarfile.TarInfo(name), None
        try:
            kind = stat.S_IFMT(os.lstat(child, dir_fd=folder).st_mode)
            if kind == stat.S_IFLNK:
                link.type, link.linkname = tarfile.SYMTYPE, os.readlink(child, dir_fd=folder)
            elif kind in (stat.S_IFDIR, stat.S_IFREG):
                descriptor = os.open(child, _READ | os.O_NOFOLLOW, dir_fd=folder)
            else:
                return None
        except FileNotFoundError:
            return None
        except OSError as error:
            return self._left_out(name, str(error.strerror))
        return self._begin(link) if descriptor is None else self._add_open(name, descriptor)
