"""What only memfs's own clients can ask, and what takes a restart."""

import asyncio

import pytest

from souveraine.domain.ids import new_id
from souveraine.runtime.rpc import Peer
from souveraine.settings.cluster import ClusterSettings
from souveraine.v1 import memfs_pb2 as files
from souveraine.v1 import search_pb2 as pb
from souveraine.v1.search_pb2_grpc import SearchStub
from tests.support.memfs import SECRET, MemfsProcess, Memory


@pytest.fixture
async def service(tmp_path):
    server = MemfsProcess(tmp_path / "data", embedding="no/such-model")
    server.start()
    peer = Peer("memfs", server.address, ClusterSettings(secret=SECRET))
    memory = Memory(server, peer.channel, new_id("agent"))
    try:
        await memory.create()
        yield memory, SearchStub(peer.channel)
    finally:
        await peer.close()
        server.kill()


async def test_several_repositories_a_folder_a_crash_and_a_missing_model(service):
    memory, search = service
    shared = memory.sibling(files.REPOSITORY_KIND_SHARED, "user-1")
    scopes = [pb.Scope(repository=memory.repository), pb.Scope(repository=shared.repository, folder="ours")]
    request = pb.FindRequest(scopes=scopes, query="quince", sources=[pb.SOURCE_FILE], limit=10)
    found = await search.Find(request)
    assert not found.hits
    await memory.change("notes/fruit.md", write="A quince")
    await shared.change("ours/jam.md", write="Quince jam")
    await shared.change("ours-not/jelly.md", write="Quince jelly")
    memory.server.kill()
    memory.server.start()
    async with asyncio.timeout(90):
        while len(found.hits) < 2 or "unavailable" not in found.notice:
            found = await search.Find(request)
            await asyncio.sleep(0.1)
    assert {(hit.repository.owner_id, hit.id) for hit in found.hits} == {
        (memory.id, "notes/fruit.md"),
        ("user-1", "ours/jam.md"),
    }
    assert "no/such-model" in found.notice
