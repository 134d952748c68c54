"""The entry point of the bifrost process."""

from contextlib import ExitStack

from souveraine.core.backend import wait_for_store
from souveraine.runtime.rpc import serve_grpc
from souveraine.settings import Settings
from souveraine.v1.bifrost_pb2_grpc import add_BifrostServicer_to_server
from souveraine_bifrost.routing.models import open_models
from souveraine_bifrost.servicer import BifrostService


async def serve(settings: Settings) -> None:
    with ExitStack() as held:
        store = await wait_for_store(settings, held)
        async with open_models(settings, store) as models:
            await serve_grpc(
                settings.cluster.bifrost_listen,
                settings.cluster,
                lambda server: add_BifrostServicer_to_server(BifrostService(settings, store, models), server),
            )
