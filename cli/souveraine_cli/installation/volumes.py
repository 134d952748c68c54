"""Opens memfs's volumes: running shards' over gRPC, or the data folder's own while no memfs is using it."""

from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, closing, contextmanager, suppress

from souveraine.core.memory.volumes import VolumeClient
from souveraine.errors import Unavailable
from souveraine.runtime.peers import Peers
from souveraine.settings import Settings
from souveraine_cli.installation.run_state import is_running
from souveraine_memfs.servicers.volumes import VolumesService
from souveraine_memfs.volume.layout import Layout, VolumeInUse
from souveraine_memfs.volume.operations import OperationIndex
from souveraine_memfs.volume.volume import Volume

_REACH_SECONDS = 10


def is_volume_here(settings: Settings) -> bool:
    """Whether the data folder is the one shard's volume, and no `up` is running in it."""
    home = settings.data_dir
    is_volume = any((home / name).is_dir() for name in ("memfs", "agents"))
    return len(settings.cluster.memfs_addresses) == 1 and is_volume and not is_running(home)


async def open_volumes(settings: Settings, stack: AsyncExitStack) -> list[VolumeClient]:
    if is_volume_here(settings):
        with suppress(VolumeInUse):
            return stack.enter_context(local_volume(settings))
    return await stack.enter_async_context(remote_volumes(settings))


@contextmanager
def local_volume(settings: Settings) -> Iterator[list[VolumeClient]]:
    layout = Layout(settings.data_dir, settings.git)
    with layout.claimed(), closing(OperationIndex(layout.operations_file)) as operations:
        yield [VolumeClient(VolumesService(Volume(layout, operations, most_open=1)))]


@asynccontextmanager
async def remote_volumes(settings: Settings) -> AsyncIterator[list[VolumeClient]]:
    async with Peers(settings.cluster) as peers:
        addresses = settings.cluster.memfs_addresses
        for number, address in enumerate(addresses):
            if not await peers.shard(number).reachable(_REACH_SECONDS):
                raise Unavailable(f"memfs shard {number} does not answer at {address}: start it first")
        yield [VolumeClient.remote(peers.shard(number)) for number in range(len(addresses))]
