"""A sandbox that holds an agent's workspace, as far as the constitution allows it."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from souveraine.core.backend import Backend
from souveraine_consciousness.guard import Guard
from souveraine_consciousness.sandbox.layout import Access, Sandbox
from souveraine_consciousness.workspace import fences
from souveraine_consciousness.workspace.folder import ensure_workspace, held
from souveraine_consciousness.workspace.paths import hand_to_sandbox, scope

_WITHHELD = {Access.HIDDEN: ("read", "Hidden from"), Access.READ: ("write", "Read-only for")}


@contextlib.asynccontextmanager
async def fenced_sandbox(
    backend: Backend, agent_id: str, guard: Guard, program: str
) -> AsyncIterator[Sandbox]:
    """Good until the block ends. `program` is its name in the audit."""
    boundaries = fences.boundaries(guard.hard_denied_scopes())
    root = await ensure_workspace(backend, agent_id)
    async with held(root, alone=bool(boundaries)):
        with fences.placeholders() as made:
            mounts = await asyncio.to_thread(fences.plan, root, boundaries, guard.permits, made)
            await asyncio.to_thread(hand_to_sandbox, root)
            # What a program tries is not seen from outside, so the audit says what it was kept from.
            withheld = [
                (mount.path, *_WITHHELD[mount.access]) for mount in mounts if mount.access in _WITHHELD
            ]
            reasons = {scope(verb, path): f"{why} {program}" for path, verb, why in withheld}
            await guard.note_refusals(reasons, counted=False)
            yield Sandbox(root, mounts)
