"""Checks agents' kill switches periodically, so that they trip outside a turn too."""

import contextlib
import logging

from souveraine.core.backend import Backend
from souveraine.core.policy.kill_switches import agents_to_check, check_switches
from souveraine.core.policy.server_rules import read_saved, server_policy
from souveraine.errors import NotFound
from souveraine.soul import Unverified

log = logging.getLogger(__name__)


async def watch_kill_switches(backend: Backend) -> None:
    try:
        server = server_policy(backend.settings, await backend.store.read(read_saved))
    except Unverified as error:
        log.error("all actions are stopped", extra={"reason": str(error)})
        return
    for agent_id in await backend.store.read(agents_to_check, backend.settings, server):
        with contextlib.suppress(NotFound):
            await check_switches(backend, agent_id)
