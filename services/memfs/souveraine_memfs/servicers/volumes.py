"""The `Volumes` gRPC service: backup, restore and repair. The CLI also calls it on an idle volume."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from souveraine.errors import Conflict, Damaged, Invalid, Unavailable
from souveraine.runtime import disk_space
from souveraine.v1 import volumes_pb2 as pb
from souveraine.v1.volumes_pb2_grpc import VolumesServicer
from souveraine_memfs.storage import git_choices, git_program
from souveraine_memfs.storage.keys import Key
from souveraine_memfs.storage.repository import Address
from souveraine_memfs.volume.layout import DATA_FOLDERS, TOMBSTONES, addresses_of
from souveraine_memfs.volume.snapshot import VolumeSnapshot, tips
from souveraine_memfs.volume.volume import Volume

PAUSE_SECONDS = 10
"""The longest that a backup can hold up writes, should it die or freeze in the middle."""


class VolumesService(VolumesServicer):
    def __init__(self, volume: Volume) -> None:
        self._volume, self._layout = volume, volume.layout

    async def Survey(self, request: pb.SurveyRequest, context: object = None) -> pb.VolumeState:
        return await asyncio.to_thread(self._state)

    async def Snapshot(
        self, request_iterator: AsyncIterator[pb.ResumeWrites], context: object = None
    ) -> AsyncIterator[pb.VolumePiece]:
        async with self._volume.paused(PAUSE_SECONDS):
            snapshot = await asyncio.to_thread(VolumeSnapshot, self._layout)
            self._volume.snapshots.add(snapshot)
            yield pb.VolumePiece()
            if await anext(aiter(request_iterator), None) is None:
                return
        yield pb.VolumePiece()
        try:
            for owner_id, addresses in snapshot.owners.items():
                try:
                    async for piece in self._owner(snapshot, addresses):
                        yield piece
                except (Unavailable, OSError) as error:
                    if not self._layout.is_deleted(owner_id):
                        raise Unavailable(f"cannot copy the memory of {owner_id}: {error}") from error
                    snapshot.deleted.add(owner_id)
                snapshot.uncopied.discard(owner_id)
                if snapshot.erased:
                    raise Conflict("something was erased while this backup ran; take it again")
        finally:
            self._volume.snapshots.discard(snapshot)
        for agent_id in snapshot.deleted:
            yield pb.VolumePiece(path=f"{TOMBSTONES}/{agent_id}")

    async def Replace(
        self, request_iterator: AsyncIterator[pb.VolumePiece], context: object = None
    ) -> AsyncGenerator[pb.VolumeState]:
        pieces = aiter(request_iterator)
        async with self._layout.scratch() as staging:
            async for piece in pieces:
                if not piece.path:
                    break
                await asyncio.to_thread(_append, staging, piece)
            yield pb.VolumeState()
            if await anext(pieces, None) is not None:
                await self._volume.replace_all(staging)
                yield await asyncio.to_thread(self._state)

    async def Examine(
        self, request: pb.SurveyRequest, context: object = None
    ) -> AsyncIterator[pb.OwnerState]:
        for addresses in (await asyncio.to_thread(self._layout.owners)).values():
            state = await asyncio.to_thread(self._examine, addresses)
            if self._layout.exists(addresses[0]):
                yield state

    async def Repair(self, request: pb.RepairRequest, context: object = None) -> AsyncIterator[pb.Repairs]:
        address = Address.of(request.repository)
        addresses = [address] if address.shared else addresses_of(address.owner_id)
        done = await self._volume.repair(addresses, request.git)
        yield pb.Repairs(done=done, state=await asyncio.to_thread(self._examine, addresses))

    def _examine(self, addresses: Sequence[Address]) -> pb.OwnerState:
        own, data_dir = addresses[0], self._layout.data_dir
        state = pb.OwnerState(
            owner_id=own.owner_id,
            faults=self._layout.faults_of(addresses, every_object=True),
            has_git_choices=(data_dir / own.folder / git_choices.FILE_NAME).exists(),
        )
        with suppress(Damaged):
            state.public_key = Key.load(data_dir / own.seed_folder).public
        return state

    async def _owner(
        self, snapshot: VolumeSnapshot, addresses: Sequence[Address]
    ) -> AsyncIterator[pb.VolumePiece]:
        """Streams one owner's files. Damage is reported and copied, for repair after a restore."""
        faults = await asyncio.to_thread(self._layout.faults_of, addresses, every_object=False)
        for address in addresses:
            try:
                files = await asyncio.to_thread(snapshot.take, address)
            except Damaged as error:
                faults.append(f"{address.folder} is left out: {error}")
                continue
            objects = f"{address.git_dir}/objects"
            async with self._layout.scratch() as packs:
                pieces = pieces_under(packs, f"{objects}/pack")
                if not faults and (stderr := await self._pack(address, tips(files), packs)):
                    faults.append(f"{address.git_dir} cannot be packed: {stderr}")
                if faults:
                    pieces = pieces_under(self._layout.data_dir / objects, objects)
                for path, data in files.items():
                    yield pb.VolumePiece(path=f"{address.folder}/{path}", size=len(data), data=data)
                while piece := await asyncio.to_thread(next, pieces, None):
                    yield piece
        if faults and not self._layout.exists(addresses[0]):
            raise Unavailable("its folder has gone")
        for fault in faults:
            yield pb.VolumePiece(fault=fault)

    async def _pack(self, address: Address, wanted: bytes, packs: Path) -> str:
        """Packs the wanted commits into `packs`. Returns git's error text, if it failed."""
        command = ("nice", "git", "pack-objects", "--revs", "--quiet", "--delta-base-offset")
        repository = self._layout.data_dir / address.git_dir
        with self._layout.scratch_file() as revisions:
            revisions.write(wanted)
            revisions.seek(0)
            try:
                await git_program.run(repository, *command, str(packs / "pack"), stdin=revisions)
            except git_program.GitFailed as error:
                return str(error)
        return ""

    def _state(self) -> pb.VolumeState:
        folder, owners = self._layout.own_folder, self._layout.owners()
        return pb.VolumeState(
            owners=len(owners),
            agents=sum(not addresses[0].shared for addresses in owners.values()),
            free_bytes=disk_space.free_bytes(folder),
            write_problem=disk_space.write_problem(folder),
        )


def pieces_under(folder: Path, prefix: str) -> Iterator[pb.VolumePiece]:
    """Streams the files under `folder`, or that one file, with `prefix` in place of its path."""
    for file in filter(Path.is_file, [folder, *folder.rglob("*")]):
        path, size = str(prefix / file.relative_to(folder)), file.stat().st_size
        with file.open("rb") as content:
            for _ in range(0, size or 1, git_program.PIECE_BYTES):
                yield pb.VolumePiece(path=path, size=size, data=content.read(git_program.PIECE_BYTES))


def _append(staging: Path, piece: pb.VolumePiece) -> None:
    if ".." in piece.path.split("/") or not piece.path.startswith(tuple(f"{name}/" for name in DATA_FOLDERS)):
        raise Invalid(f"{piece.path[:200]!r} is no file of a memfs volume")
    path = staging / piece.path
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.touch(0o600)
        with path.open("ab") as file:
            file.write(piece.data)
    except OSError as error:
        raise Unavailable(f"cannot write to memfs's volume: {error.strerror}") from error
