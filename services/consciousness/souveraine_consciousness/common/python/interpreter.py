"""Runs one of the programs in `inside` with the sandbox's Python."""

import json
import os
import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from importlib import util
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from souveraine.domain.text import parse_json
from souveraine.errors import Invalid
from souveraine.settings import Settings
from souveraine_consciousness.common import sandbox
from souveraine_consciousness.common.sandbox import Sandbox

_INSIDE = Path(__file__).resolve().with_name("inside")
_REPORT_BYTES = 8 << 20
_STDERR_CHARACTERS = 10_000
_CERTIFICATES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE")


class Report(BaseModel):
    """What a program says of itself. It has run untrusted code, so this is not trusted either."""

    value: Any = None
    error: str = ""
    stdout: str = ""
    stderr: str = ""
    blocks: dict[str, dict[str, Any]] = Field(default_factory=dict)
    """What a tool changed in its `agent_state`: fields, by the block's label."""


async def run_program(
    settings: Settings,
    program: str,
    job: dict[str, Any],
    box: Sandbox | None = None,
    packages: Sequence[Path] = (),
) -> Report:
    folders = [*packages, *(() if settings.tools.python else _servers_packages())]
    command, box = with_python(settings, box or Sandbox(), [_INSIDE, *folders])
    outcome = await sandbox.run(
        settings,
        box,
        [*command, str(_INSIDE / "start.py"), program, *map(str, folders)],
        stdin=json.dumps(job).encode(),
        kept_bytes=_REPORT_BYTES,
    )
    stderr = outcome.stderr[-_STDERR_CHARACTERS:].replace("\0", "")
    if outcome.stopped_for:
        return Report(error=f"the tool was stopped because {outcome.stopped_for}", stderr=stderr)
    try:
        return Report.model_validate(parse_json(outcome.stdout)).model_copy(update={"stderr": stderr})
    except (Invalid, ValidationError):
        return Report(
            error=f"the tool ended with status {outcome.status} and no result\n{stderr}", stderr=stderr
        )


def with_python(settings: Settings, box: Sandbox, folders: Sequence[Path]) -> tuple[list[str], Sandbox]:
    """The interpreter's command, and the sandbox with what it needs and these folders too."""
    trusted = {name: os.environ[name] for name in _CERTIFICATES if os.environ.get(name)}
    readable = [*box.readable, *folders, *map(Path, trusted.values())]
    if chosen := settings.tools.python:
        command = [str(chosen.expanduser())]
    else:
        command = [str(Path(sys.executable).resolve()), "-S"]
        readable.insert(0, Path(sys.base_prefix).resolve())
    # NumPy would start a thread for each core, each with memory that counts against the limit.
    environment = {"OPENBLAS_NUM_THREADS": "1", **trusted, **box.environment}
    return [*command, "-I", "-u"], replace(box, readable=readable, environment=environment)


def folder_of(package: str) -> Path:
    spec = util.find_spec(package)
    assert spec and spec.origin, f"{package} is a dependency"
    return Path(spec.origin).resolve().parent


@cache
def _servers_packages() -> list[Path]:
    promised = ("letta_client", "pydantic", "requests", "httpx", "numpy")
    return list(dict.fromkeys(folder_of(name).parent for name in promised))
