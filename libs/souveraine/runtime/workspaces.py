"""The path of an agent's workspace, a folder that turn workers and gateways share."""

from pathlib import Path

from souveraine.settings import Settings


def workspace_path(settings: Settings, agent_id: str) -> Path:
    return settings.data_dir / "workspaces" / agent_id
