"""The entry point of the memfs process."""

import os
import shutil
import sys
from contextlib import closing

import grpc

from souveraine.runtime.rpc import serve_grpc
from souveraine.runtime.service import TaskSet
from souveraine.runtime.telemetry import metrics
from souveraine.settings import Settings
from souveraine.v1.block_headers_pb2_grpc import add_BlockHeadersServicer_to_server
from souveraine.v1.bundles_pb2_grpc import add_BundlesServicer_to_server
from souveraine.v1.forgetting_pb2_grpc import add_ForgettingServicer_to_server
from souveraine.v1.git_pb2_grpc import add_GitServicer_to_server
from souveraine.v1.history_pb2_grpc import add_HistoryServicer_to_server
from souveraine.v1.identity_pb2_grpc import add_IdentityServicer_to_server
from souveraine.v1.memfs_pb2_grpc import add_MemfsServicer_to_server
from souveraine.v1.schedules_pb2_grpc import add_ScheduleFeedServicer_to_server
from souveraine.v1.search_pb2_grpc import add_SearchServicer_to_server
from souveraine.v1.volumes_pb2_grpc import add_VolumesServicer_to_server
from souveraine_memfs.search.embedder import Embedder
from souveraine_memfs.search.indexer import Indexer
from souveraine_memfs.servicers.block_headers import BlockHeadersService
from souveraine_memfs.servicers.bundles import BundlesService
from souveraine_memfs.servicers.forgetting import ForgettingService
from souveraine_memfs.servicers.git import GitService
from souveraine_memfs.servicers.history import HistoryService
from souveraine_memfs.servicers.identity import IdentityService
from souveraine_memfs.servicers.memfs import MemfsService
from souveraine_memfs.servicers.schedule_feed import ScheduleFeedService
from souveraine_memfs.servicers.search import SearchService
from souveraine_memfs.servicers.volumes import VolumesService
from souveraine_memfs.storage.repository import configure_libgit2
from souveraine_memfs.sync.auto_push import AutoPush
from souveraine_memfs.sync.remote_sync import RemoteSync
from souveraine_memfs.volume.layout import Layout
from souveraine_memfs.volume.operations import OperationIndex
from souveraine_memfs.volume.repacker import Repacker
from souveraine_memfs.volume.volume import Volume


async def serve(settings: Settings) -> None:
    configure_libgit2()
    # Search multiplies small matrices, between which further threads would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # pygit2 keeps the GIL while it syncs, so let the event loop in between one object and the next.
    sys.setswitchinterval(0.0002)
    layout = Layout(settings.data_dir, settings.git)
    metrics.DISK_FREE.labels("memory").set_function(lambda: shutil.disk_usage(layout.own_folder).free)
    with layout.claimed(), closing(OperationIndex(layout.operations_file)) as operations:
        layout.note_format()
        volume = Volume(layout, operations, settings.memfs.open_repositories, settings.schedules)
        repacker = Repacker(volume, settings.memfs.repack_after_objects)
        embedder = Embedder(settings.memfs)
        indexer = Indexer(volume, embedder)
        schedule_feed, block_headers = ScheduleFeedService(volume), BlockHeadersService(volume)
        tasks, remote_sync = TaskSet(), RemoteSync(volume, settings)
        auto_push = AutoPush(volume, remote_sync, settings, tasks)
        volume.watchers += [repacker, indexer, schedule_feed, block_headers, auto_push]

        def add_services(server: grpc.aio.Server) -> None:
            add_SearchServicer_to_server(SearchService(volume, indexer, embedder), server)
            add_ScheduleFeedServicer_to_server(schedule_feed, server)
            add_BlockHeadersServicer_to_server(block_headers, server)
            add_GitServicer_to_server(GitService(volume, remote_sync, auto_push), server)
            add_BundlesServicer_to_server(BundlesService(volume), server)
            add_HistoryServicer_to_server(HistoryService(volume), server)
            add_ForgettingServicer_to_server(ForgettingService(volume, indexer), server)
            add_IdentityServicer_to_server(IdentityService(volume), server)
            add_VolumesServicer_to_server(VolumesService(volume), server)
            add_MemfsServicer_to_server(MemfsService(volume), server)

        try:
            async with tasks:
                tasks.start(auto_push.catch_up())
                tasks.start(repacker.run())
                tasks.start(indexer.run())
                tasks.start(block_headers.run())
                tasks.start(volume.survey([schedule_feed, block_headers]))
                await serve_grpc(settings.cluster.memfs_listen, settings.cluster, add_services)
        finally:
            await volume.drain()
