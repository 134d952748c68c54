"""`agents export` and `agents import`."""

import json
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from souveraine.errors import Conflict, Invalid
from souveraine_cli.commands.options import AgentName, AsJson, with_api
from souveraine_cli.common.api import Api
from souveraine_cli.common.files import naming_file_errors, write_private
from souveraine_cli.common.output import plain_line, print_json

app = typer.Typer()

_TIMEOUT_SECONDS = 900


@app.command("export")
@with_api
def export_agent(
    api: Api,
    agent: AgentName,
    path: Annotated[Path, typer.Argument(help="The .af file to write; with --whole, a new folder.")],
    whole: Annotated[
        bool, typer.Option("--whole", help="With every conversation, the memory's history and the workspace.")
    ] = False,
    with_key: Annotated[bool, typer.Option("--with-key", help="With --whole: the private key too.")] = False,
) -> None:
    """Write an agent as a Letta agent file, or whole as a folder. What is left out goes to standard error."""
    from souveraine.domain import agent_export
    from souveraine_cli.transfer import agent_folder

    if with_key and not whole:
        raise Invalid("an agent file holds no key; add --whole")
    if path.exists():
        raise Conflict(f"{path} already exists")
    route = f"{api.agent_path(agent)}/export"
    with _translating_errors(path), tempfile.TemporaryFile() as file:
        if whole:
            api.download(f"{route}/whole", file, params={"with_key": with_key}, timeout=_TIMEOUT_SECONDS)
            agent_folder.unpack(file, path.absolute())
            saved = json.loads((path / agent_export.AGENT).read_bytes())
        else:
            api.download(route, file, timeout=_TIMEOUT_SECONDS)
            write_private(path, text := file.read().decode())
            (saved,) = json.loads(text)["agents"]
    for part in saved.get("souveraine", {}).get("left_out", ()):
        print(plain_line(f"Left out: {part}."), file=sys.stderr)
    print(plain_line(path))


@app.command("import")
@with_api
def import_agent(
    api: Api,
    path: Annotated[Path, typer.Argument(help="An .af file, or a folder from `export --whole`.")],
    name: Annotated[str | None, typer.Option(help="Another name for the agent.")] = None,
    model: Annotated[str | None, typer.Option(help="Another model for it.")] = None,
    as_json: AsJson = False,
) -> None:
    """Bring agents in and print their ids. What was left behind goes to standard error."""
    fields = {field: value for field, value in (("name", name), ("model", model)) if value}
    bring_agents(api, path, fields, as_json=as_json)


def holds_agents(path: Path) -> bool:
    """Whether it is an agent file, or a whole agent as a folder or a tar."""
    from souveraine_cli.transfer import agent_folder

    return agent_folder.is_one(path) if path.is_dir() else path.suffix.lower() in (".af", ".tar")


def bring_agents(api: Api, path: Path, fields: dict[str, str], *, as_json: bool) -> None:
    from souveraine_cli.transfer import agent_folder

    body: dict[str, Any]
    api.allow_new_user()
    is_whole = path.is_dir() or path.suffix.lower() == ".tar"
    with _translating_errors(path), agent_folder.as_tar(path) if is_whole else path.open("rb") as file:
        if is_whole:
            route, body = "/v1/agents/import/whole", {"content": file, "params": fields}
        else:
            route, body = "/v1/agents/import", {"files": {"file": ("agent.af", file)}, "data": fields}
        result = api.request("POST", route, timeout=_TIMEOUT_SECONDS, **body)
    if as_json:
        print_json(result)
        return
    for note in result["notes"]:
        print(plain_line(note), file=sys.stderr)
    for agent_id in result["agent_ids"]:
        print(plain_line(agent_id))


@contextmanager
def _translating_errors(path: Path) -> Iterator[None]:
    from tarfile import TarError

    try:
        with naming_file_errors(path):
            yield
    except TarError as error:
        raise Invalid(f"the server's answer is no exported agent: {error}") from error
