"""`souveraine workspace`: the files that an agent's tools work on."""

import shutil
import sys
import tempfile
from pathlib import Path, PurePosixPath
from typing import Annotated

import typer

from souveraine.errors import Conflict
from souveraine_cli.commands.options import AgentName, AsJson, with_api
from souveraine_cli.common.api import Api, segment
from souveraine_cli.common.files import naming_file_errors
from souveraine_cli.common.output import plain_line, print_json

app = typer.Typer(help="Put files into an agent's workspace, and take them out.", no_args_is_help=True)

WorkspacePath = Annotated[str, typer.Argument(help="A path in the workspace.")]

_TIMEOUT_SECONDS = 900
_MARKS = {"folder": "/", "link": "@"}


@app.command("ls")
@with_api
def list_files(
    api: Api,
    agent: AgentName,
    path: WorkspacePath = "",
    recursive: Annotated[
        bool, typer.Option("--recursive", "-r", help="With all the folders inside.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """List a folder, with sizes in bytes. How full the workspace is goes to standard error."""
    listing = api.get(f"{api.agent_path(agent)}/workspace", path=path, recursive=recursive)
    if as_json:
        print_json(listing)
        return
    for entry in listing["entries"]:
        print(f"{entry['size']:>12}  {plain_line(entry['path'])}{_MARKS.get(entry['type'], '')}")
    if listing["truncated"]:
        print("There are more: name a folder.", file=sys.stderr)
    if (used := listing["used_bytes"]) is not None:
        print(f"{used / 2**20:.1f} of {listing['limit_bytes'] >> 20} MB used.", file=sys.stderr)


@app.command("put")
@with_api
def put_file(
    api: Api,
    agent: AgentName,
    file: Annotated[Path, typer.Argument(help="The file to send.")],
    path: Annotated[
        str, typer.Argument(help="Its path in the workspace, or a folder with a final /. Default: its name.")
    ] = "",
) -> None:
    """Copy a file into the workspace, replacing one of that path."""
    route = _route(api, agent, path + file.name if not path or path.endswith("/") else path)
    with naming_file_errors(file), file.open("rb") as content:
        # A pipe has no length to announce.
        body = content if content.seekable() else iter(content)
        print(plain_line(api.request("PUT", route, content=body, timeout=_TIMEOUT_SECONDS)["path"]))


@app.command("get")
@with_api
def get_file(
    api: Api,
    agent: AgentName,
    path: WorkspacePath,
    file: Annotated[
        Path, typer.Argument(help="The file or folder to write to, or - for standard output.")
    ] = Path(),
    force: Annotated[bool, typer.Option("--force", help="Replace a file that is there.")] = False,
) -> None:
    """Copy a file out of the workspace."""
    target = file / PurePosixPath(path).name if str(file) != "-" and file.is_dir() else file
    with naming_file_errors(target), tempfile.TemporaryFile() as content:
        api.download(_route(api, agent, path), content, timeout=_TIMEOUT_SECONDS)
        if str(file) == "-":
            shutil.copyfileobj(content, sys.stdout.buffer)
            return
        if target.exists() and not force:
            raise Conflict(f"{target} already exists; add --force to replace it")
        with target.open("wb") as written:
            shutil.copyfileobj(content, written)
    print(plain_line(target))


@app.command("rm")
@with_api
def remove_file(
    api: Api,
    agent: AgentName,
    path: WorkspacePath,
    recursive: Annotated[bool, typer.Option("--recursive", "-r", help="A folder, with all in it.")] = False,
) -> None:
    """Remove a file or a folder for good."""
    api.request("DELETE", _route(api, agent, path), params={"recursive": recursive}, timeout=_TIMEOUT_SECONDS)


def _route(api: Api, agent: str, path: str) -> str:
    return f"{api.agent_path(agent)}/workspace/files/{segment(path or '.')}"
