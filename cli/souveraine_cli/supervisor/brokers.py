"""The NATS and Redis servers that `up` runs, unless the operator named their own."""

import json
from pathlib import Path

from souveraine.local.programs import Program, ensure_program
from souveraine.settings import Settings
from souveraine_cli.common.addresses import LOOPBACK
from souveraine_cli.common.files import write_private
from souveraine_cli.supervisor.child import ProgramChild
from souveraine_cli.supervisor.nats_probe import JetStreamProbe

PROGRAMS = {
    "nats": Program("nats-server", conda="nats-server >=2.9", debian="nats-server"),
    "redis": Program("redis-server", conda="redis-server >=7"),
}


def needed(settings: Settings) -> list[str]:
    return [name for name in PROGRAMS if f"{name}_url" not in settings.cluster.model_fields_set]


def broker_child(name: str, port: int, secret: str, folder: Path) -> ProgramChild:
    """The process for NATS or Redis. Its secret goes in a private file, as anyone can read a command line."""
    config = folder / f"{name}.conf"
    program = ensure_program(PROGRAMS[name])
    if name == "nats":
        command: list[str | Path] = [program, "--config", config]
        write_private(config, nats_config(LOOPBACK, port, secret, folder / "nats"))
    else:
        command = [program, config]
        write_private(config, redis_config(LOOPBACK, port, secret, folder))
    child = ProgramChild(name, command, folder / f"{name}.log")
    if name == "nats":
        child.is_hung = JetStreamProbe(port, secret).is_hung
    return child


def nats_config(host: str, port: int, secret: str, folder: Path) -> str:
    return (
        f'listen: "{host}:{port}"\n'
        f"authorization {{ token: {_quoted(secret)} }}\n"
        # Left to itself, NATS takes the limit from the space that is free as it starts, and keeps it.
        f"jetstream {{ store_dir: {_quoted(folder)}, max_file_store: 1GB }}\n"
    )


def redis_config(host: str, port: int, secret: str, folder: Path) -> str:
    return (
        f"bind {host}\nport {port}\nrequirepass {_quoted(secret)}\n"
        f'dir {_quoted(folder)}\nsave ""\nappendonly no\n'
        "hz 1\n"  # It holds no keys to expire, and each tick costs an idle machine.
    )


def _quoted(value: object) -> str:
    return json.dumps(str(value), ensure_ascii=False)
