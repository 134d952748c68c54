"""Restoring a backup. Every check that can refuse it runs before the first change."""

import asyncio
import itertools
import os
import shutil
import subprocess
import tempfile
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, closing, contextmanager, suppress
from pathlib import Path
from typing import IO

from souveraine.core.memory.volumes import VolumeClient
from souveraine.errors import Conflict, Invalid, Unavailable
from souveraine.runtime.data_format import FORMAT, FORMAT_FILE, RESTORING_FILE
from souveraine.settings import Settings
from souveraine.settings.cluster import Purpose
from souveraine.store import Store, translate_store_errors
from souveraine.store.admin.copy import holds_data, replace_rows, require_unused, snapshot
from souveraine.store.admin.owners import regroup
from souveraine.store.db.engine import create_store_engine, sqlite_file, with_store_at
from souveraine.store.db.migrate import migrate
from souveraine.v1.volumes_pb2 import VolumePiece
from souveraine_cli.backup import contents, keys
from souveraine_cli.backup.config import install_config
from souveraine_cli.backup.contents import Manifest, Warn
from souveraine_cli.backup.reader import unpack
from souveraine_cli.common.files import write_private
from souveraine_cli.installation.run_state import is_running
from souveraine_cli.installation.volumes import local_volume, remote_volumes
from souveraine_memfs.servicers.volumes import pieces_under
from souveraine_memfs.volume.layout import DATA_FOLDERS


async def restore_backup(
    settings: Settings, config: Path, file: IO[bytes], warn: Warn, *, overwrite: bool, remote_memfs: bool
) -> Manifest:
    home = settings.data_dir
    if is_running(home):
        raise Conflict(f"`souveraine up` is running in {home}: stop it first")
    if len(settings.cluster.memfs_addresses) > 1 and not remote_memfs:
        raise Invalid("cluster.memfs_addresses names several shards: start them, and add --remote-memfs")
    async with AsyncExitStack() as stack:
        staging = stack.enter_context(_staging(home))
        manifest = unpack(file, staging)
        saved = keys.saved_keys(staging)
        source = with_store_at(settings, staging / contents.STORE)
        _upgrade(source, settings, saved)

        target = stack.enter_context(closing(Store(create_store_engine(settings))))
        with translate_store_errors():
            require_unused(target.engine, "the store")
        if remote_memfs:
            shards = await stack.enter_async_context(remote_volumes(settings))
        else:
            shards = stack.enter_context(local_volume(settings))
        if not overwrite and (found := await _data_present(settings, target, shards, manifest)):
            raise Conflict(f"{found} holds data already: restore elsewhere, or replace it with --overwrite")
        if not sqlite_file(settings):
            with translate_store_errors():
                migrate(target.engine)

        async with _replacing_volumes(shards, staging):
            write_private(home / RESTORING_FILE, "")
        _install_store(settings, target, source)
        _install_files(home, staging, manifest)
        keys.install_secrets(settings, staging, saved)
        install_config(home, staging, config, warn)
        _finish(home)
    return manifest


@contextmanager
def _staging(home: Path) -> Iterator[Path]:
    """A scratch folder in the data folder, so that files move by renaming. A refusal leaves no new folder."""
    made = [folder for folder in (home, *home.parents) if not folder.exists()]
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    staging = tempfile.mkdtemp(dir=home, prefix=".restore-")
    try:
        yield Path(staging)
    finally:
        # These programs cope with any depth, and with folders that a command has closed to their owner.
        subprocess.run(["chmod", "-R", "u+rwX", staging], capture_output=True, check=False)
        subprocess.run(["rm", "-rf", staging], capture_output=True, check=False)
        with suppress(OSError):
            for folder in made:
                folder.rmdir()


def _upgrade(source: Settings, settings: Settings, saved: dict[Purpose, str]) -> None:
    """Migrates the backup's store to this version's schema, and to this installation's shards and keys."""
    with closing(Store(create_store_engine(source))) as store, translate_store_errors():
        migrate(store.engine)
        store.write_now(regroup, len(settings.cluster.memfs_addresses))
        store.write_now(keys.move_to_given_keys, settings, saved)


async def _data_present(
    settings: Settings, store: Store, shards: Sequence[VolumeClient], manifest: Manifest
) -> Path | str | None:
    for number, shard in enumerate(shards):
        if (await shard.survey()).owners:
            return f"memfs shard {number}" if len(shards) > 1 else "the memory's volume"
    return _files_present(settings.data_dir, manifest) or _rows_present(settings, store)


def _files_present(home: Path, manifest: Manifest) -> Path | None:
    folders = (home / name for name in contents.FOLDERS if any((home / name).glob("*")))
    return next(itertools.chain(folders, filter(Path.exists, (home / n for n in manifest.files))), None)


def _rows_present(settings: Settings, store: Store) -> Path | str | None:
    file = sqlite_file(settings)
    if file is None:
        return "the PostgreSQL database" if store.read_now(holds_data) else None
    try:
        return file if file.exists() and store.read_now(holds_data) else None
    except Unavailable:
        return file  # Damaged, but somebody may yet get rows out of it.


@asynccontextmanager
async def _replacing_volumes(shards: Sequence[VolumeClient], staging: Path) -> AsyncIterator[None]:
    """Replaces the volumes. The block runs after every shard has staged its files, before any commits."""
    commit = asyncio.Event()
    answers = [shard.replace(_pieces_for(staging, n, len(shards)), commit) for n, shard in enumerate(shards)]
    async with AsyncExitStack() as stack:
        for answer in answers:
            stack.push_async_callback(answer.aclose)
            await anext(answer)
        yield
        commit.set()
        for answer in answers:
            await anext(answer)


def _pieces_for(staging: Path, number: int, shards: int) -> Iterator[VolumePiece]:
    for old in (staging / contents.SHARDS).glob("[0-9]*"):
        if int(old.name) % shards == number:
            for name in DATA_FOLDERS:
                yield from pieces_under(old / name, name)


def _install_store(settings: Settings, target: Store, source: Settings) -> None:
    file, staged = sqlite_file(settings), sqlite_file(source)
    if file and staged:
        # The whole file, since the old one may be too damaged to open.
        target.disconnect()
        for suffix in ("-wal", "-shm"):
            Path(f"{file}{suffix}").unlink(missing_ok=True)
        shutil.move(staged, file)
    else:
        with closing(Store(create_store_engine(source))) as store, snapshot(store.engine) as rows:
            target.write_now(replace_rows, rows)


def _install_files(home: Path, staging: Path, manifest: Manifest) -> None:
    """Moves the files into place. Folders are emptied and refilled, since each may be a mount or a link."""
    for name in contents.FOLDERS:
        trash = Path(tempfile.mkdtemp(dir=staging))
        for old in list((home / name).glob("*")):
            shutil.move(old, trash)
        for new in list((staging / name).glob("*")):
            (home / name).mkdir(mode=0o700, exist_ok=True)
            shutil.move(new, home / name)
    for name in manifest.files:
        (home / name).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        shutil.move(staging / name, home / name)
    # NATS's stored frames describe what happened after the backup.
    shutil.rmtree(home / "server/nats", ignore_errors=True)


def _finish(home: Path) -> None:
    write_private(home / FORMAT_FILE, f"{FORMAT}\n")
    os.sync()
    (home / RESTORING_FILE).unlink()
