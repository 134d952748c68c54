"""The services by name, and how to run one."""

import gc
import importlib
import json
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from souveraine.errors import Invalid

if TYPE_CHECKING:
    from souveraine.settings import Settings

MODULES = {
    "gateway": "souveraine_gateway.main",
    "turn": "souveraine_consciousness.roles.turn",
    "n1": "souveraine_consciousness.roles.n1",
    "n25": "souveraine_consciousness.roles.n25",
    "n100": "souveraine_consciousness.roles.n100",
    "memfs": "souveraine_memfs.main",
    "bifrost": "souveraine_bifrost.main",
}
WORKERS = ("turn", "n1", "n25", "n100")


def launch_command(what: str, data_dir: Path | None, host: str | None, port: int | None) -> list[str]:
    """The command that runs `up` or one service in a fresh interpreter, without the CLI's libraries."""
    flags = json.dumps({"data_dir": data_dir, "host": host, "port": port}, default=str)
    return [sys.executable, "-P", "-m", "souveraine_cli.supervisor.launch", what, flags]


def launch_environment() -> dict[str, str]:
    # glibc would give each thread a heap of its own, whose freed memory no other thread can use.
    return {"MALLOC_ARENA_MAX": "2", **os.environ}


def run(name: str, settings: "Settings", siblings: Mapping[str, str] | None = None) -> None:
    from souveraine.runtime.service import run_service

    settings = settings.model_copy(update={"cluster": settings.cluster.for_service(name)})
    # What imports make lasts as long as the process, so the collector need never look at it.
    gc.disable()
    serve = load(MODULES[name]).serve
    gc.freeze()
    gc.enable()
    run_service(name, serve, settings, siblings)


def load(module: str) -> ModuleType:
    """Imports a module. Its models get their validators at first use, which for most of them never comes."""
    from pydantic import BaseModel

    BaseModel.model_config["defer_build"] = True
    try:
        return importlib.import_module(module)
    finally:
        del BaseModel.model_config["defer_build"]


def settings_with_flags(
    name: str, data_dir: Path | None, host: str | None, port: int | None, **sections: dict[str, Any]
) -> "Settings":
    """The settings, with `--host` and `--port` applied to the address on which that service listens."""
    from souveraine.settings import load_settings

    settings = load_settings(data_dir, **sections)
    if host is None and port is None:
        return settings
    listens_at = {
        "gateway": ("server", "bind"),
        "memfs": ("cluster", "memfs_listen"),
        "bifrost": ("cluster", "bifrost_listen"),
    }
    if name not in listens_at:
        raise Invalid(f"{name} listens on no port, so it takes no --host or --port")
    section, key = listens_at[name]
    old_host, _, old_port = getattr(getattr(settings, section), key).rpartition(":")
    host = (host or old_host).strip("[]")
    address = f"[{host}]:{port or old_port}" if ":" in host else f"{host}:{port or old_port}"
    return load_settings(data_dir, **sections | {section: {key: address}})
