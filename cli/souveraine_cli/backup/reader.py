"""Unpacking a backup into a scratch folder, and finding out whether it is whole."""

import gzip
import json
import os
import shutil
import sqlite3
import tarfile
import zlib
from contextlib import closing
from pathlib import Path
from typing import IO

from souveraine.errors import Invalid
from souveraine.runtime.data_format import require_known
from souveraine_cli.backup.contents import FOLDERS, MANIFEST, SECRET, STORE, Manifest


class DamagedBackup(Invalid):
    def __init__(self, reason: object) -> None:
        super().__init__(f"the backup is damaged or is no backup ({reason}), so nothing was changed")


def unpack(file: IO[bytes], staging: Path) -> Manifest:
    try:
        with gzip.GzipFile(fileobj=file) as stream:
            entries = _extract(stream, staging)
            while stream.read(1 << 20):  # gzip checks its sum at the very end.
                pass
    except (gzip.BadGzipFile, EOFError, zlib.error, tarfile.TarError, ValueError, OverflowError) as error:
        raise DamagedBackup(error) from error
    except (FileExistsError, NotADirectoryError) as error:
        raise DamagedBackup("it names one path twice") from error
    manifest = _manifest(staging)
    if entries != manifest.entries + 1:
        raise DamagedBackup(f"it has {entries - 1} entries of {manifest.entries}")
    for name in (STORE, SECRET, *manifest.files):
        if not _stays_inside(name) or not (staging / name).is_file():
            raise DamagedBackup(f"{name} is missing")
    _check_store(staging / STORE)
    return manifest


def _extract(stream: gzip.GzipFile, staging: Path) -> int:
    count, links = 0, {}
    with tarfile.open(fileobj=stream, mode="r|") as archive:
        for entry in archive:
            count += 1
            if not _stays_inside(entry.name):
                raise DamagedBackup(f"{entry.name!r} leads out of the data folder")
            path = staging / entry.name
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            if entry.isdir():
                path.mkdir(exist_ok=True)
                path.chmod(entry.mode & 0o777 | 0o700)
            elif entry.isreg() and (content := archive.extractfile(entry)):
                with path.open("xb") as copy:
                    shutil.copyfileobj(content, copy)
                path.chmod(entry.mode & 0o777)
                os.utime(path, (entry.mtime, entry.mtime))
            elif entry.issym() and entry.name.startswith(tuple(f"{name}/" for name in FOLDERS)):
                links[path] = entry.linkname
            else:
                raise DamagedBackup(f"{entry.name!r} is no plain file")
    # Last, so that nothing is ever written through one.
    for path, target in links.items():
        path.symlink_to(target)
    return count


def _stays_inside(name: str) -> bool:
    return not {"", ".", ".."} & set(name.split("/"))


def _manifest(staging: Path) -> Manifest:
    try:
        fields = json.loads((staging / MANIFEST).read_bytes())
        # First, since a newer one may have other fields.
        require_known(int(fields["format"]), "the backup")
        return Manifest.model_validate(fields)
    except FileNotFoundError:
        raise DamagedBackup(f"it does not end with {MANIFEST}") from None
    except (ValueError, KeyError, TypeError):
        raise DamagedBackup(f"{MANIFEST} makes no sense") from None


def _check_store(file: Path) -> None:
    try:
        with closing(sqlite3.connect(file)) as database:
            [(verdict,)] = database.execute("PRAGMA quick_check(1)")
            database.execute("SELECT version_num FROM alembic_version")
    except sqlite3.DatabaseError as error:
        verdict = str(error)
    if verdict != "ok":
        raise DamagedBackup(f"its store: {verdict}")
