"""Creates and removes a workspace's folder."""

import asyncio
import os
import stat
import subprocess
from pathlib import Path

from souveraine.core.backend import Backend
from souveraine.errors import NotFound, Unavailable
from souveraine.runtime.workspaces import workspace_path
from souveraine.settings import Settings
from souveraine.store.agent.agents import get_agent


async def ensure_workspace(backend: Backend, agent_id: str) -> Path:
    root = workspace_path(backend.settings, agent_id)
    if not root.is_dir():
        root.parent.mkdir(mode=0o700, exist_ok=True)
        root.mkdir(exist_ok=True)
        # Checked afterwards: a deletion that this read misses has yet to remove the folder.
        await asyncio.shield(_remove_if_orphaned(backend, agent_id))
    restore_access(root)
    return root


def restore_access(folder: Path) -> None:
    """Gives the owner full access again. Otherwise one `chmod` could lock out every later command."""
    mode = folder.stat().st_mode
    if ~mode & stat.S_IRWXU:
        folder.chmod(mode | stat.S_IRWXU)


async def remove_workspace(settings: Settings, agent_id: str) -> None:
    await asyncio.to_thread(_remove, workspace_path(settings, agent_id))


async def _remove_if_orphaned(backend: Backend, agent_id: str) -> None:
    try:
        await backend.store.read(get_agent, agent_id)
    except NotFound:
        await remove_workspace(backend.settings, agent_id)
        raise


def _remove(root: Path) -> None:
    """Uses `chmod` and `rm`, which cope with any depth and with folders closed to their owner."""
    if not root.exists():
        return
    if os.geteuid() != 0:
        subprocess.run(["chmod", "-R", "u+rwX", root], capture_output=True, check=False)
    if subprocess.run(["rm", "-rf", root], capture_output=True, check=False).returncode:
        raise Unavailable(f"cannot remove {root}")
