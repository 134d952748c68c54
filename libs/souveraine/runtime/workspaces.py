"""Where an agent's workspace is. Turn workers and gateways share that folder."""

from pathlib import Path

from souveraine.settings import Settings


def workspace_path(settings: Settings, agent_id: str) -> Path:
    return settings.data_dir / "workspaces" / agent_id
