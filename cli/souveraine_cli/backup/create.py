"""Taking a backup.

The store and the repositories must be of the same moment. With older repositories, the store would call work
done that they lack. With newer ones, they would hold operation ids that the restored store hands out again,
and memfs would pass over those writes as repeats. So every shard pauses its writes while the store's snapshot
is opened. What comes out is what a power cut at that moment would have left, which the services recover from.
"""

import asyncio
import tempfile
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, ExitStack
from datetime import UTC, datetime
from pathlib import Path
from typing import IO

from sqlalchemy import Connection

from souveraine.core.memory.repository import SHARED_SHARD
from souveraine.core.memory.volumes import VolumeClient
from souveraine.domain.text import clean
from souveraine.errors import Invalid, NotFound
from souveraine.runtime.data_format import FORMAT, require_usable
from souveraine.settings import Settings
from souveraine.store import Store, open_store, translate_store_errors
from souveraine.store.admin import owners
from souveraine.store.admin.copy import replace_rows, snapshot
from souveraine.store.db.engine import sqlite_file, with_store_at
from souveraine.store.db.lost_store import require_store_file
from souveraine.v1.volumes_pb2 import VolumePiece
from souveraine_cli.backup import contents, keys
from souveraine_cli.backup.contents import Manifest, Warn
from souveraine_cli.backup.writer import BackupWriter
from souveraine_cli.doctor.data_keys import check_data_keys
from souveraine_cli.installation.secret_files import with_own_secret
from souveraine_cli.installation.volumes import open_volumes
from souveraine_memfs.volume.layout import TOMBSTONES


async def create_backup(settings: Settings, config: Path, file: IO[bytes], scratch: Path) -> Manifest:
    """Writes a backup to `file`. `scratch` is a folder with room for a copy of the store."""
    require_usable(settings.data_dir)
    require_store_file(settings)
    if (database := sqlite_file(settings)) and not database.exists():
        raise NotFound(f"there is nothing to back up: {database} does not exist")
    settings = with_own_secret(settings)
    faults: list[str] = []
    writer = BackupWriter(file, lambda fault: faults.append(clean(fault)))
    async with AsyncExitStack() as stack:
        stack.callback(writer.abandon)
        shards = await open_volumes(settings, stack)
        copy = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=scratch, prefix=".backup-")), "store")
        with open_store(settings) as live, open_store(with_store_at(settings, copy), to_fill=True) as copied:
            streams = await _snapshot_together(shards, live, copied)
            paths = [await _add_shard(writer, *numbered, faults.append) for numbered in enumerate(streams)]
            count = copied.write_now(_reconcile, paths, faults.append)
            copied.read_now(keys.add_secrets, writer, settings, faults.append)
            faults += [finding.detail for finding in copied.read_now(check_data_keys, settings)]
        writer.add_path(contents.STORE, copy)
        files = _add_files(writer, settings, config)
        manifest = Manifest(
            format=FORMAT,
            created_at=datetime.now(UTC).replace(microsecond=0),
            agents=count,
            shards=len(shards),
            files=files,
            entries=writer.entries,
            faults=faults,
        )
        writer.add_bytes(contents.MANIFEST, manifest.model_dump_json(indent=2).encode())
        writer.finish()
    return manifest


async def _snapshot_together(
    shards: Sequence[VolumeClient], live: Store, copied: Store
) -> list[AsyncIterator[VolumePiece]]:
    """Copies the store, and gives each shard's files as they were at the same moment."""
    opened = asyncio.Event()
    streams = [shard.snapshot(opened) for shard in shards]
    with translate_store_errors(), ExitStack() as stack:
        live.engine.connect().close()  # Connecting is slow, so not during the pause.
        try:
            await asyncio.gather(*map(anext, streams))
            source = stack.enter_context(snapshot(live.engine))
        finally:
            opened.set()
        await asyncio.gather(*map(anext, streams))
        await copied.write(replace_rows, source)
    return streams


async def _add_shard(
    writer: BackupWriter, number: int, pieces: AsyncIterator[VolumePiece], report_fault: Warn
) -> set[str]:
    """Writes a shard's files, and returns the paths of its owners' folders and of its tombstones."""
    paths = set()
    async for piece in pieces:
        if piece.fault:
            report_fault(piece.fault)
            continue
        if not writer.in_file:
            writer.begin(f"{contents.SHARDS}/{number}/{piece.path}", piece.size)
        writer.write(piece.data)
        paths.add(piece.path if piece.path.startswith(TOMBSTONES) else "/".join(piece.path.split("/")[:2]))
    return paths


def _reconcile(connection: Connection, paths: Sequence[set[str]], report_fault: Warn) -> int:
    """Checks the copied store against the copied folders, and returns the number of agents.

    An agent that was deleted before its files were copied is marked as deleted in the copy too.
    """
    for agent_id, _, shard, *_ in owners.ready_agents(connection):
        if shard >= len(paths):
            raise Invalid(f"{agent_id} lives on memfs shard {shard}; add it to cluster.memfs_addresses")
        if f"{TOMBSTONES}/{agent_id}" in paths[shard]:
            owners.mark_deleting(connection, agent_id)
        elif f"agents/{agent_id}" not in paths[shard]:
            report_fault(f"agents/{agent_id} is missing from memfs shard {shard}")
    for user_id in owners.users_with_shared_blocks(connection):
        if f"users/{user_id}" not in paths[SHARED_SHARD]:
            report_fault(f"users/{user_id}, with that user's shared blocks, is missing")
    return len(owners.ready_agents(connection))


def _add_files(writer: BackupWriter, settings: Settings, config: Path) -> list[str]:
    """Writes the config, the folders and the operator's single files, and returns the names of the last."""
    home, git = settings.data_dir, settings.git
    named = (settings.soul.constitution_file, git.ssh_key_file, git.known_hosts_file, git.ca_file)
    candidates = [*map(Path, contents.FILES), *(path.expanduser() for path in named if path)]
    singles = {
        str(path.relative_to(home)): path
        for path in map(home.joinpath, candidates)
        if path.is_relative_to(home) and path.is_file()
        if not {"..", *contents.FOLDERS} & set(path.relative_to(home).parts)
    }
    for name, path in ({contents.CONFIG: config} | singles | {n: home / n for n in contents.FOLDERS}).items():
        if path.exists():
            writer.add_path(name, path)
    return list(singles)
