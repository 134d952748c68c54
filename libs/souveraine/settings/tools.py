from pathlib import Path

from pydantic import Field, HttpUrl

from souveraine.settings.section import Section


class ToolSettings(Section):
    timeout_seconds: float = Field(120, gt=0, le=3600)
    """For one command or one call of a custom tool."""
    memory_mb: int = Field(1024, ge=64)
    """For all the processes of one sandbox together."""
    max_processes: int = Field(256, ge=8)
    """In one sandbox. Threads count."""
    max_file_mb: int = Field(512, ge=1)
    """For a file that a sandbox writes, or that is uploaded to a workspace."""
    workspace_mb: int = Field(2048, ge=1)
    """For all the files of one agent's workspace."""
    readable_folders: tuple[Path, ...] = ()
    """Shown read-only in every sandbox, beside the system's folders."""
    python: Path | None = None
    """Runs custom tools and `run_code` with its own packages, in place of the server's interpreter."""
    pip_packages: tuple[str, ...] = ()
    """The packages that custom tools may have installed, with their dependencies, or `*` for any."""
    mcp_idle_seconds: float = Field(1800, gt=0)
    """An MCP session that is not used for this long is closed."""
    mcp_max_sessions: int = Field(64, ge=1)
    """The MCP sessions that one turn worker keeps."""
    searxng_url: HttpUrl | None = None
