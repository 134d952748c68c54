"""Runs every check, skipping those that depend on a part that does not answer."""

import asyncio
from contextlib import AsyncExitStack

from souveraine.core import worker_rpc
from souveraine.runtime.bus import Bus
from souveraine.runtime.peers import Peers
from souveraine.settings import Settings
from souveraine.v1.errands_pb2 import TrySandbox
from souveraine_cli.doctor import services
from souveraine_cli.doctor.channels import check_channels
from souveraine_cli.doctor.deliveries import check_deliveries
from souveraine_cli.doctor.finding import Finding, run_check
from souveraine_cli.doctor.memory import check_memory
from souveraine_cli.doctor.model import check_model
from souveraine_cli.doctor.passes import check_passes
from souveraine_cli.doctor.storage import check_disk, check_store
from souveraine_consciousness.common import sandbox


async def run_checks(settings: Settings) -> list[Finding]:
    found = [check_disk(settings.data_dir), await check_store(settings)]
    cluster = settings.cluster
    if not (cluster.secret or cluster.secret_file):  # A running `up` always sets one.
        detail = f"none is running in {settings.data_dir}"
        found.append(Finding("server", "failed", detail, "Start it with `souveraine up`."))
        found += await _check_agents(settings, found)
        return [*found, *await check_model(settings, None), await _check_sandbox(settings, None)]

    async with Peers(cluster) as peers, AsyncExitStack() as stack:
        bus, nats = await services.join_bus(cluster, stack)
        workers = asyncio.ensure_future(services.check_workers(bus))
        *others, bifrost = await asyncio.gather(
            services.check_redis(cluster),
            services.check_gateway(settings),
            *(services.check_shard(peers, number) for number in range(len(cluster.memfs_addresses))),
            services.check_bifrost(peers),
        )
        found += [nats, *others, bifrost, *await workers]
        found += await _check_agents(settings, found)
        answering = {finding.name for finding in found if finding.status == "ok"}
        found += await check_model(settings, peers if "bifrost" in answering else None)
        return [*found, await _check_sandbox(settings, bus if "turn" in answering else None)]


async def _check_agents(settings: Settings, found: list[Finding]) -> list[Finding]:
    failed = {finding.name for finding in found if finding.status == "failed"}
    if "store" in failed:
        return []
    shards_answer = not any(name.startswith(("memfs", "server")) for name in failed)
    return [
        *await check_memory(settings, shards_answer=shards_answer),
        *await check_passes(settings),
        *await check_channels(settings),
        *await check_deliveries(settings),
    ]


async def _check_sandbox(settings: Settings, bus: Bus | None) -> Finding:
    """Starts a sandbox: on a turn worker if one runs, since its container may differ from this one."""

    async def start_one() -> str:
        if bus:
            await worker_rpc.send(bus, settings, TrySandbox(), TrySandbox)
            return "starts on a turn worker"
        await sandbox.run(settings, sandbox.Sandbox(), ["true"])
        return "starts here"

    found = await run_check("sandbox", start_one(), "")
    if found.status == "ok":
        return found
    remedy = "Only `bash`, `run_code`, custom and stdio MCP tools need it. In compose, add sandbox.yml."
    return Finding("sandbox", "warning", found.detail, remedy)
