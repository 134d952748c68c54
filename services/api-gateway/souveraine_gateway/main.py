"""The gateway's entry point: connects to the other services and serves HTTP until it is cancelled."""

import asyncio
import contextlib
import logging
import resource
import socket
import sys
from collections.abc import Iterator

import uvicorn

from souveraine.core.backend import Backend, connect
from souveraine.core.memory.volumes import VolumeClient
from souveraine.core.prompt.builder import SystemPromptBuilder
from souveraine.errors import Unavailable
from souveraine.runtime.service import TaskSet
from souveraine.runtime.telemetry.readiness import READINESS
from souveraine.settings import Settings
from souveraine.settings.server import ServerSettings
from souveraine.store.account import users
from souveraine.store.db.lost_store import StoreLost, has_had_agents
from souveraine_gateway.app import create_app
from souveraine_gateway.channels.callbacks import send_callbacks
from souveraine_gateway.channels.outbox_metrics import report_outbox
from souveraine_gateway.channels.runner import ChannelRunner
from souveraine_gateway.http.auth import is_loopback
from souveraine_gateway.http.protocol import BoundedHeadProtocol
from souveraine_gateway.http.sockets import MISSED_PINGS, BoundedSocketProtocol
from souveraine_gateway.streams.hub import Hub
from souveraine_gateway.usecases.context import Gateway
from souveraine_gateway.usecases.message_queue import move_queues

log = logging.getLogger(__name__)

_OPEN_FILES = 65_536


class _Server(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Signals belong to `run_service`, which cancels `serve`."""
        yield


async def serve(settings: Settings) -> None:
    _allow_many_sockets()
    # Beside a thread that parses an import, the event loop waits this long after each read and write.
    sys.setswitchinterval(0.0005)
    with _listen(settings.server) as listener:
        async with connect(settings) as backend, Hub(backend) as hub, TaskSet() as background:
            await backend.store.write(users.ensure_owner)
            if not is_loopback(settings.server.host) and not await backend.store.read(users.any_key_created):
                log.warning("nobody can get in yet: run `souveraine keys create --user NAME`")
            gateway = Gateway(
                **vars(backend),
                hub=hub,
                prompt_builder=SystemPromptBuilder(backend),
                stopping=asyncio.Future(),
            )
            background.start(ChannelRunner(gateway).run())
            background.start(send_callbacks(gateway))
            background.start(move_queues(gateway))
            report_outbox(backend.store)
            config = uvicorn.Config(
                create_app(gateway),
                http=BoundedHeadProtocol,
                lifespan="off",
                ws=BoundedSocketProtocol,
                ws_max_size=settings.limits.max_body_mb << 20,
                ws_per_message_deflate=False,
                ws_ping_interval=settings.server.ping_seconds,
                ws_ping_timeout=settings.server.ping_seconds * MISSED_PINGS,
                log_config=None,
                access_log=False,
                proxy_headers=False,
                server_header=False,
                timeout_keep_alive=75,
                timeout_graceful_shutdown=int(settings.cluster.drain_seconds) + 1,
            )
            server = _Server(config)
            serving = asyncio.create_task(server.serve([listener]))
            # Only the store: without the other parts a gateway still serves much, and can say what is down.
            READINESS.started(backend.require_store)
            try:
                await asyncio.gather(asyncio.shield(serving), _refuse_lost_store(backend))
            finally:
                server.should_exit = True
                gateway.stopping.set_result(None)
                await serving


async def _refuse_lost_store(backend: Backend) -> None:
    """Opening the store makes this check in the data folder, but memfs's volumes may be elsewhere."""
    for number in range(len(backend.settings.cluster.memfs_addresses)):
        volume, state = VolumeClient.remote(backend.peers.shard(number)), None
        while state is None or state.agents:
            try:
                if await backend.store.read(has_had_agents):
                    return
                if state:
                    raise StoreLost("the store is empty", f"memfs shard {number}")
                state = await volume.survey()
            except Unavailable:
                await asyncio.sleep(1)


def _allow_many_sockets() -> None:
    """The usual soft limit of 1,024 files is below what one user's streams may take."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft != resource.RLIM_INFINITY and soft < _OPEN_FILES:
        wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _OPEN_FILES)
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def _listen(server: ServerSettings) -> socket.socket:
    family = socket.AF_INET6 if ":" in server.host else socket.AF_INET
    try:
        return socket.create_server((server.host, server.port), family=family, backlog=2048)
    except OSError as error:
        raise Unavailable(f"cannot listen on {server.bind}: {error.strerror}") from error
