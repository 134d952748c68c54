"""The `Bundles` gRPC service: an agent's repositories leave and arrive as git bundles."""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import ExitStack, aclosing
from pathlib import Path
from typing import IO, Any

import pygit2
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from souveraine.errors import Invalid, TooLarge
from souveraine.v1 import bundles_pb2 as pb
from souveraine.v1.bundles_pb2_grpc import BundlesServicer
from souveraine.v1.memfs_pb2 import ACTOR_OPERATOR, ACTOR_SERVER, AgentIdentity, Repository
from souveraine_memfs.content import cloister
from souveraine_memfs.storage import git_program
from souveraine_memfs.storage.commit_message import compose_adoption
from souveraine_memfs.storage.history import first_parents
from souveraine_memfs.storage.keys import Key, signer_of
from souveraine_memfs.storage.repository import MAIN, Address, Repo, signed_commit
from souveraine_memfs.storage.signatures import verify_history
from souveraine_memfs.sync.commit_checks import check_commits
from souveraine_memfs.sync.incoming import check_tree_change
from souveraine_memfs.sync.quarantine import index_pack
from souveraine_memfs.volume.layout import addresses_of
from souveraine_memfs.volume.volume import Volume

MAX_IMPORT_BYTES = 2 * 2**30
_MAX_REFS = 100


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
                    path, bundle = staging / address.folder / "memory.git", bundles[address.kind]
                    if address == subconscious and not bundle.tell():
                        _, draft = cloister.first_drafts("", ())
                        await asyncio.to_thread(Repo.create, path, key, draft, "Create memory")
                    else:
                        await _unbundle(path, bundle, key, key_is_old=bool(private))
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


async def _unbundle(path: Path, bundle: IO[bytes], key: Key, *, key_is_old: bool) -> None:
    bundle.seek(0)
    tip = _read_header(bundle)
    await asyncio.to_thread(pygit2.init_repository, path, bare=True, initial_head="main")
    await index_pack(path, bundle)
    await asyncio.to_thread(_adopt, pygit2.Repository(path), tip, key, key_is_old)


def _read_header(bundle: IO[bytes]) -> pygit2.Oid:
    tip = None
    if re.fullmatch(rb"# v[23] git bundle\n", bundle.readline(100)):
        for _ in range(_MAX_REFS):
            line = bundle.readline(1000)
            if line == b"\n" and tip:
                return tip
            if match := re.fullmatch(rb"([0-9a-f]{40}) refs/heads/main\n", line):
                tip = pygit2.Oid(hex=match[1].decode())
    raise Invalid("a repository must be a git bundle with the branch main")


def _adopt(git: pygit2.Repository, tip: pygit2.Oid, key: Key, key_is_old: bool) -> None:
    head = git.get(tip)
    if not isinstance(head, pygit2.Commit):
        raise Invalid("the bundle lacks the commit that it names")
    # Trailers count only under the repository's present key, so no other commit can abuse one.
    check_commits(git, tip, None, lambda _: True)
    # Whoever creates an agent chooses its protected files.
    check_tree_change(None, head.tree, ACTOR_OPERATOR)
    signatures = (commit.gpg_signature for commit in first_parents(head))
    signer = next(filter(None, (s and signer_of(s, payload) for s, payload in signatures)), key.public)
    verdict = verify_history(git, tip, signer)
    if verdict.bad_commit:
        raise Invalid(f"the bundle's first bad commit is {verdict.bad_commit}: {verdict.problem}")
    if signer != key.public:
        if key_is_old:
            raise Invalid("the private key is not the one that signed this history")
        tip = signed_commit(git, key, head.tree_id, [tip], ACTOR_SERVER, compose_adoption(signer))
    git.references.create(MAIN, tip)
