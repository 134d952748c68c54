"""Git's smart HTTP protocol. A request's body waits on disk, so that its size costs no memory."""

import zlib
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from typing import IO

from souveraine.errors import Invalid, SouveraineError, TooLarge
from souveraine.v1.git_pb2 import GitRequestPiece
from souveraine_memfs.storage import git_program
from souveraine_memfs.storage.git_program import PIECE_BYTES
from souveraine_memfs.storage.repository import MAIN, Address, Repo
from souveraine_memfs.sync import receive_pack
from souveraine_memfs.sync.receive_pack import FLUSH, packet
from souveraine_memfs.volume.volume import Volume

MAX_PUSH_BYTES = 128 * 2**20
MAX_FETCH_REQUEST_BYTES = 10 * 2**20
_ONLY_MAIN = {"transfer.hideRefs": "refs", "uploadpack.hideRefs": f"!{MAIN}"}


async def serve(volume: Volume, pieces: AsyncIterator[GitRequestPiece]) -> AsyncGenerator[bytes]:
    request = await anext(pieces)
    repo = await volume.open(Address(request.agent_id))
    if request.advertise:
        yield await _advertisement(volume, repo, request)
        return
    limit = MAX_PUSH_BYTES if request.push else MAX_FETCH_REQUEST_BYTES
    with volume.layout.scratch_file() as body:
        fits = await _spool(pieces, body, limit, gzip=request.gzip)
        too_large = None if fits else TooLarge(f"one request may send {limit:,} bytes; send fewer commits")
        if request.push:
            yield await _push(volume, repo, request, body, too_large)
        elif too_large:
            raise too_large
        else:
            async with aclosing(_upload_pack(repo, request, body)) as output:
                async for piece in output:
                    yield piece


async def _advertisement(volume: Volume, repo: Repo, request: GitRequestPiece) -> bytes:
    if request.push:
        refs = await volume.read(repo, lambda: receive_pack.advertisement(repo))
        return packet(b"# service=git-receive-pack\n") + FLUSH + refs
    refs = b"".join([piece async for piece in _upload_pack(repo, request, None)])
    return refs if request.version_two else packet(b"# service=git-upload-pack\n") + FLUSH + refs


async def _upload_pack(repo: Repo, request: GitRequestPiece, body: IO[bytes] | None) -> AsyncGenerator[bytes]:
    env = git_program.environment(_ONLY_MAIN, GIT_PROTOCOL="version=2" if request.version_two else "")
    command = ["git", "upload-pack", "--stateless-rpc", *([] if body else ["--advertise-refs"]), "."]
    try:
        async with aclosing(git_program.stream(repo.path, *command, env=env, stdin=body)) as output:
            async for piece in output:
                yield piece
    except git_program.GitFailed as error:
        raise Invalid(f"git cannot answer this request: {error}") from None


async def _push(
    volume: Volume, repo: Repo, request: GitRequestPiece, body: IO[bytes], refusal: SouveraineError | None
) -> bytes:
    commands = receive_pack.read_commands(body)
    # Before a large push, git tries its key on an empty one.
    if not commands:
        return b""
    if not refusal:
        try:
            await receive_pack.receive(volume, repo, request.actor, request.block_room, commands, body)
        except SouveraineError as error:
            refusal = error
    return receive_pack.report(commands, refusal)


async def _spool(pieces: AsyncIterator[GitRequestPiece], body: IO[bytes], limit: int, *, gzip: bool) -> bool:
    """Saves the body, and returns whether it fitted.

    It reads past the limit, since git hears a refusal only after it has sent everything.
    """
    inflater, received = zlib.decompressobj(31), 0
    try:
        async for piece in pieces:
            data = piece.data
            if (received := received + len(data)) > 8 * limit:
                break
            while data and body.tell() <= limit:
                body.write(inflater.decompress(data, PIECE_BYTES) if gzip else data)
                data = inflater.unconsumed_tail
        if fits := body.tell() <= limit:
            body.write(inflater.flush())
    except zlib.error:
        raise Invalid("the body is not valid gzip") from None
    body.seek(0)
    return fits
