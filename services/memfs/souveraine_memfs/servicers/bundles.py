"""The `Bundles` gRPC service: exports and imports an agent's repositories as git bundles."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import ExitStack, aclosing
from typing import IO, Any

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from souveraine.errors import Invalid, TooLarge
from souveraine.v1 import bundles_pb2 as pb
from souveraine.v1.bundles_pb2_grpc import BundlesServicer
from souveraine.v1.memfs_pb2 import AgentIdentity, Repository
from souveraine_memfs.content import cloister
from souveraine_memfs.storage import git_program
from souveraine_memfs.storage.keys import Key
from souveraine_memfs.storage.repository import MAIN, Address, Repo
from souveraine_memfs.sync.bundles import unbundle
from souveraine_memfs.volume.layout import addresses_of
from souveraine_memfs.volume.volume import Volume

MAX_IMPORT_BYTES = 2 * 2**30


class BundlesService(BundlesServicer):
    def __init__(self, volume: Volume) -> None:
        self._volume = volume

    async def ExportRepository(self, request: Repository, context: object) -> AsyncIterator[pb.BundlePiece]:
        repo = await self._volume.open(Address.of(request))
        head = repo.head.commit.id
        # Written here, since `git bundle` would give a head that is ahead of main another name.
        yield pb.BundlePiece(data=f"# v2 git bundle\n{head} HEAD\n{head} {MAIN}\n\n".encode())
        with self._volume.layout.scratch_file() as wanted:
            wanted.write(f"{head}\n".encode())
            wanted.seek(0)
            command = ("git", "pack-objects", "--revs", "--stdout", "--quiet", "--delta-base-offset")
            async with aclosing(git_program.stream(repo.path, *command, stdin=wanted)) as pack:
                async for data in pack:
                    yield pb.BundlePiece(data=data)

    async def ExportKey(self, request: pb.ExportKeyRequest, context: object) -> pb.ExportedKey:
        repo = await self._volume.open(Address(request.agent_id))
        return pb.ExportedKey(private_key=repo.key.private.private_bytes_raw())

    async def ImportAgent(
        self, request_iterator: AsyncIterator[pb.ImportAgentPiece], context: object
    ) -> AsyncIterator[AgentIdentity]:
        layout = self._volume.layout
        pieces = aiter(request_iterator)
        first = await anext(pieces)
        memory, subconscious = addresses_of(first.agent_id)
        if len(first.private_key) not in (0, 32):
            raise Invalid("a private key is 32 bytes")
        private = Ed25519PrivateKey.from_private_bytes(first.private_key) if first.private_key else None
        async with layout.scratch() as staging:
            key = await asyncio.to_thread(Key.create, staging / memory.seed_folder, private)
            with ExitStack() as files:
                bundles = {a.kind: files.enter_context(layout.scratch_file()) for a in (memory, subconscious)}
                await _spool(first, pieces, bundles)
                for address in (memory, subconscious):
                    path, bundle = staging / address.git_dir, bundles[address.kind]
                    if address == subconscious and not bundle.tell():
                        _, draft = cloister.first_drafts("", ())
                        await asyncio.to_thread(Repo.create, path, key, draft, "Create memory")
                    else:
                        await unbundle(path, bundle, key, key_is_original=bool(private))
            await self._volume.install_agent(first.agent_id, staging)
        yield AgentIdentity(public_key=key.public)


async def _spool(
    first: pb.ImportAgentPiece, rest: AsyncIterator[pb.ImportAgentPiece], bundles: dict[Any, IO[bytes]]
) -> None:
    piece: pb.ImportAgentPiece | None = first
    size = 0
    while piece is not None:
        if piece.kind not in bundles:
            raise Invalid("an agent has two repositories: its memory and Aster's")
        if (size := size + len(piece.data)) > MAX_IMPORT_BYTES:
            raise TooLarge(f"an agent's bundles may have {MAX_IMPORT_BYTES:,} bytes")
        bundles[piece.kind].write(piece.data)
        piece = await anext(rest, None)
