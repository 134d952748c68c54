"""The `BlockHeaders` gRPC service: every agent's blocks without their text, for counts and filters.

They are kept in memory alone, and read again whenever a commit changes a block.
"""

from contextlib import suppress
from functools import partial

from souveraine.domain.blocks import BLOCK_PATTERNS
from souveraine.errors import Damaged, NotFound
from souveraine.v1.block_headers_pb2 import BlockHeadersRequest, BlockHeadersResponse
from souveraine.v1.block_headers_pb2_grpc import BlockHeadersServicer
from souveraine.v1.memfs_pb2 import REPOSITORY_KIND_MEMORY, ReadRequest
from souveraine_memfs.content import reads
from souveraine_memfs.storage.repository import Address, Repo
from souveraine_memfs.volume.volume import Volume
from souveraine_memfs.volume.work_queue import WorkQueue

_BLOCKS = ReadRequest(patterns=BLOCK_PATTERNS)


class BlockHeadersService(BlockHeadersServicer):
    def __init__(self, volume: Volume) -> None:
        self._volume = volume
        self._queue = WorkQueue("blocks not read")
        self._known: dict[Address, tuple[str, bytes]] = {}
        """Each agent's version and its serialised `Snapshot`, which is far smaller than a parsed one."""

    async def run(self) -> None:
        await self._queue.run()

    def head_moved(self, repo: Repo) -> None:
        address = repo.address
        version, _ = self._known.get(address, ("", b""))
        if address.kind == REPOSITORY_KIND_MEMORY and version != reads.snapshot_version(repo.head, _BLOCKS):
            self._known.pop(address, None)
            self._queue.add(address, partial(self._refresh, address))

    async def deleted(self, address: Address) -> None:
        self._known.pop(address, None)

    async def Of(self, request: BlockHeadersRequest, context: object) -> BlockHeadersResponse:
        response = BlockHeadersResponse()
        for agent_id in request.agent_ids:
            with suppress(NotFound, Damaged):
                headers = await self._headers(Address(agent_id))
                response.agents[agent_id].ParseFromString(headers)
        return response

    async def _refresh(self, address: Address) -> bool:
        await self._headers(address)
        return True

    async def _headers(self, address: Address) -> bytes:
        if known := self._known.get(address):
            return known[1]
        repo = await self._volume.open(address)
        snapshot = await self._volume.read(repo, lambda: reads.snapshot(repo.head, _BLOCKS))
        for file in snapshot.files:
            file.ClearField("body")
            file.ClearField("version")
        headers = snapshot.SerializeToString()
        if snapshot.version == reads.snapshot_version(repo.head, _BLOCKS):
            self._known[address] = snapshot.version, headers
        return headers
