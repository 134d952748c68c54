"""Users' Python tools. Each call has a sandbox of its own, with no workspace and no network."""

import json
import sys
from importlib import resources
from pathlib import Path
from typing import Any

from pydantic import BaseModel, RootModel, ValidationError

from souveraine.domain.text import parse_json
from souveraine.errors import Invalid, SouveraineError
from souveraine.runtime.secrets import unseal
from souveraine.store.agent.tools import DEFAULT_RETURN_LIMIT, MAX_RETURN_LIMIT, ToolRecord
from souveraine_consciousness.common import sandbox
from souveraine_consciousness.tools.definition import Tool, ToolContext

_REPORT_BYTES = 12 * MAX_RETURN_LIMIT + 200_000
_STDERR_CHARACTERS = 10_000
_SHORTEST_MASKED = 4


class Result(BaseModel):
    value: Any = None
    error: str = ""
    stdout: str = ""
    stderr: str = ""


def custom_tool(record: ToolRecord) -> Tool[RootModel[dict[str, Any]]]:
    async def run(context: ToolContext, arguments: RootModel[dict[str, Any]]) -> str:
        result = await call(context, record, arguments.root)
        if result.error:
            raise SouveraineError(result.error)
        return result.value if isinstance(result.value, str) else json.dumps(result.value, ensure_ascii=False)

    return Tool(record.name, record.description, RootModel[dict[str, Any]], run, repeatable=False)


async def call(context: ToolContext, record: ToolRecord, arguments: dict[str, Any]) -> Result:
    settings, agent = context.backend.settings, context.agent
    job = {
        "source": _python_source(record),
        "name": record.name,
        "arguments": arguments,
        "agent": {"id": agent.id, "name": agent.name},
        "limit": min(record.definition.get("return_char_limit") or DEFAULT_RETURN_LIMIT, MAX_RETURN_LIMIT),
    }
    secrets = {key: unseal(settings, sealed, "tools") for key, sealed in agent.config.sealed_secrets.items()}
    runner = resources.files(sandbox).joinpath("python_runner.py").read_text()
    python, readable = _interpreter(settings.tools.python)
    outcome = await sandbox.run(
        settings,
        sandbox.Sandbox(environment={"LETTA_AGENT_ID": agent.id, **secrets}, readable=readable),
        [*python, "-I", "-u", "-c", runner],
        stdin=json.dumps(job).encode(),
        kept_bytes=_REPORT_BYTES,
    )
    result = _reported(outcome)
    if result.error.startswith("ModuleNotFoundError"):
        result.error += ". This server installs no requirements; an operator can set tools.python."
    for secret in sorted(secrets.values(), key=len, reverse=True):
        if len(secret) >= _SHORTEST_MASKED:
            for name in ("error", "stdout", "stderr"):
                setattr(result, name, getattr(result, name).replace(secret, "[secret]"))
    return result


def _interpreter(chosen: Path | None) -> tuple[list[str], list[Path]]:
    """Its command, and the folders that it needs beside those that every sandbox has."""
    if chosen:
        return [str(chosen.expanduser())], []
    return [str(Path(sys.executable).resolve()), "-S"], [Path(sys.base_prefix).resolve()]


def _python_source(record: ToolRecord) -> str:
    source, language = record.definition.get("source_code"), record.definition.get("source_type") or "python"
    if not source:
        raise Invalid(f"{record.name} has no code: it ran inside the server that it was imported from")
    if language.lower() != "python":
        raise Invalid(f"{record.name} is written in {language}, and this server runs only Python")
    return str(source)


def _reported(outcome: sandbox.Outcome) -> Result:
    stderr = outcome.stderr[-_STDERR_CHARACTERS:].replace("\0", "")
    if outcome.stopped_for:
        return Result(error=f"the tool was stopped because {outcome.stopped_for}", stderr=stderr)
    try:
        return Result.model_validate(parse_json(outcome.stdout)).model_copy(update={"stderr": stderr})
    except (Invalid, ValidationError):
        return Result(
            error=f"the tool ended with status {outcome.status} and no result\n{stderr}", stderr=stderr
        )
