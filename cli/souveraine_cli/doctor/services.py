"""Checks that NATS, Redis and each service answer."""

import asyncio
from contextlib import AsyncExitStack

import nats.errors
from redis import RedisError
from redis.asyncio import Redis

from souveraine.core.memory.volumes import VolumeClient
from souveraine.errors import SouveraineError, Unavailable
from souveraine.runtime.bus import Bus
from souveraine.runtime.peers import Peers
from souveraine.settings import Settings
from souveraine.settings.cluster import ClusterSettings
from souveraine.v1.bifrost_pb2 import ListModelsRequest
from souveraine_cli.common.addresses import gateway_url, health_status
from souveraine_cli.doctor.finding import Finding, run_check
from souveraine_cli.doctor.storage import disk_finding
from souveraine_cli.supervisor.services import WORKERS

_TIMEOUT_SECONDS = 5


def _start_advice(service: str) -> str:
    return f"Read its log. `souveraine up` restarts it by itself; elsewhere run `souveraine serve {service}`."


def _broker_advice(name: str, setting: str) -> str:
    return f"Start {name}, and check cluster.{setting} and that it takes the {name.lower()} secret."


async def join_bus(cluster: ClusterSettings, stack: AsyncExitStack) -> tuple[Bus | None, Finding]:
    try:
        bus = await asyncio.wait_for(stack.enter_async_context(Bus(cluster)), _TIMEOUT_SECONDS)
    except (nats.errors.Error, OSError) as error:
        return None, Finding("nats", "failed", str(error) or "no answer", _broker_advice("NATS", "nats_url"))
    return bus, Finding("nats", "ok", "answers")


async def check_redis(cluster: ClusterSettings) -> Finding:
    async def ping() -> str:
        try:
            async with Redis.from_url(cluster.redis_url, password=cluster.read_secret("redis")) as redis:
                await asyncio.wait_for(redis.execute_command("PING"), _TIMEOUT_SECONDS)  # type: ignore[no-untyped-call]
        except (RedisError, OSError) as error:
            raise Unavailable(str(error) or "no answer") from error
        return "answers"

    return await run_check("redis", ping(), _broker_advice("Redis", "redis_url"))


async def check_gateway(settings: Settings) -> Finding:
    url = gateway_url(settings.server)
    # A 503 means that another part is down, and those have findings of their own.
    if await asyncio.to_thread(health_status, settings.server, _TIMEOUT_SECONDS) in (200, 503):
        return Finding("gateway", "ok", f"answers at {url}")
    return Finding("gateway", "failed", f"no answer at {url}", _start_advice("gateway"))


async def check_workers(bus: Bus | None) -> list[Finding]:
    async def check(name: str) -> Finding:
        if bus is None:
            return Finding(name, "warning", "cannot be asked without NATS", "Mend NATS first.")
        if await bus.ping_worker(name, _TIMEOUT_SECONDS):
            return Finding(name, "ok", "answers")
        return Finding(name, "failed", "no worker answers", _start_advice(name))

    return await asyncio.gather(*map(check, WORKERS))


async def check_bifrost(peers: Peers) -> Finding:
    async def ask() -> str:
        await peers.bifrost.ListModels(ListModelsRequest(), timeout=_TIMEOUT_SECONDS)
        return "answers"

    return await run_check("bifrost", ask(), _start_advice("bifrost"))


async def check_shard(peers: Peers, number: int) -> Finding:
    name = f"memfs {number}"
    try:
        state = await VolumeClient.remote(peers.shard(number)).survey(timeout=_TIMEOUT_SECONDS)
    except SouveraineError as error:
        return Finding(name, "failed", str(error), _start_advice("memfs"))
    return disk_finding(name, state.free_bytes, state.write_problem)
