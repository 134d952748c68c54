import pytest

from souveraine.domain.ids import new_id
from souveraine.runtime.rpc import Peer
from souveraine.settings.cluster import ClusterSettings
from tests.support.memfs import SECRET, MemfsProcess, Memory


@pytest.fixture(scope="package")
def shared_memfs(tmp_path_factory):
    # Few open repositories and early repacks, so that every test also runs across both.
    server = MemfsProcess(tmp_path_factory.mktemp("memfs"), open_repositories=2, repack_after_objects=300)
    server.start()
    yield server
    server.stop()


@pytest.fixture
def own_memfs(tmp_path):
    server = MemfsProcess(tmp_path / "data")
    server.start()
    yield server
    server.kill()


@pytest.fixture
async def new_memory():
    """Makes an agent on a server."""
    peers = []

    async def make(server, *files):
        peers.append(Peer("memfs", server.address, ClusterSettings(secret=SECRET)))
        memory = Memory(server, peers[-1].channel, new_id("agent"))
        await memory.create(*files)
        return memory

    yield make
    for peer in peers:
        await peer.close()


@pytest.fixture
async def memory(shared_memfs, new_memory):
    return await new_memory(shared_memfs)


@pytest.fixture
async def own_memory(own_memfs, new_memory):
    """An agent on a server that the test may kill."""
    return await new_memory(own_memfs)
