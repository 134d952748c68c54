"""Builds a sandbox that holds as much of an agent's workspace as the constitution allows."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from souveraine.core.backend import Backend
from souveraine.core.workspace.folder import ensure_workspace
from souveraine.core.workspace.paths import scope
from souveraine_consciousness.common.guard import Guard
from souveraine_consciousness.common.sandbox.layout import Access, Sandbox, chown_for_sandbox
from souveraine_consciousness.common.workspace import mounts
from souveraine_consciousness.common.workspace.lock import lock_workspace

_WITHHELD = {Access.HIDDEN: ("read", "Hidden from"), Access.READ: ("write", "Read-only for")}


@contextlib.asynccontextmanager
async def workspace_sandbox(
    backend: Backend, agent_id: str, guard: Guard, program: str, *, outlasting: bool = False
) -> AsyncIterator[Sandbox]:
    """The sandbox is valid until the block ends. `program` names its user in the audit.

    For a program that is `outlasting` the block, the folders made as mount points stay.
    """
    boundaries = mounts.boundaries(guard.hard_denied_scopes())
    root = await ensure_workspace(backend, agent_id)
    async with lock_workspace(root, alone=bool(boundaries)):
        with mounts.placeholders() as made:
            planned = await asyncio.to_thread(
                mounts.plan, root, boundaries, guard.permits, [] if outlasting else made
            )
            await asyncio.to_thread(chown_for_sandbox, root)
            # What a program tries is not seen from outside, so the audit says what it was kept from.
            withheld = [
                (mount.path, *_WITHHELD[mount.access]) for mount in planned if mount.access in _WITHHELD
            ]
            reasons = {scope(verb, path): f"{why} {program}" for path, verb, why in withheld}
            await guard.note_refusals(reasons, counted=False)
            yield Sandbox(root, planned)
