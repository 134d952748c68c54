"""`documents`: add, list, get and remove."""

import time
from pathlib import Path
from typing import Annotated, Any

import typer

from souveraine.errors import Conflict, Invalid, NotFound, SouveraineError
from souveraine_cli.commands.options import AgentOption, AsJson, with_api
from souveraine_cli.common.api import Api
from souveraine_cli.common.files import naming_file_errors
from souveraine_cli.common.output import plain_line, print_json, print_remark, print_table

app = typer.Typer(help="Give an agent documents, and list, fetch and remove them.", no_args_is_help=True)

FileName = Annotated[str, typer.Argument(help="A file's name or id, or FOLDER/FILE.", metavar="FILE")]
_POLL_SECONDS = 0.2


@app.command()
@with_api
def add(
    api: Api,
    paths: Annotated[list[Path], typer.Argument(help="PDF, DOCX, HTML or text.", metavar="PATH...")],
    folder: Annotated[
        str | None, typer.Option(help="Made if it is new. Default: the agent's own.", metavar="NAME")
    ] = None,
    replace: Annotated[bool, typer.Option("--replace", help="Replace a file of the same name.")] = False,
    agent: AgentOption = None,
) -> None:
    """Upload files to a folder that the agent then holds, and wait until they are read."""
    base = api.chosen_agent_path(agent)
    folder_id = _folder_named(api, folder) if folder else _own_folder(api, api.get(base))
    api.request("PATCH", f"{base}/folders/attach/{folder_id}")
    failures = 0
    for path in paths:
        try:
            print(plain_line(_add_file(api, folder_id, path, "replace" if replace else "error")))
        except SouveraineError as error:
            failures += 1
            print_remark(f"{error}{'; use --replace' * isinstance(error, Conflict)}")
    if failures:
        raise SouveraineError(f"{failures} of {len(paths)} files were not added")


@app.command("list")
@with_api
def list_documents(api: Api, agent: AgentOption = None, as_json: AsJson = False) -> None:
    """List an agent's documents, with its attachments."""
    found = _documents(api, agent)
    if as_json:
        print_json(found)
        return
    rows = (
        [
            f["id"],
            _full_name(f),
            f"{f['file_size']:,}",
            f["processing_status"],
            f["error_message"] or f["souveraine"]["notice"],
        ]
        for f in found
    )
    print_table(["ID", "FILE", "BYTES", "STATUS", "REMARK"], rows)


@app.command()
@with_api
def get(
    api: Api,
    name: FileName,
    path: Annotated[Path, typer.Argument(help="A new file to write.", metavar="PATH")],
    agent: AgentOption = None,
) -> None:
    """Save a document's original."""
    found = _find(api, agent, name)
    with naming_file_errors(path), path.open("xb") as file:
        try:
            api.download(f"/v1/folders/{found['folder_id']}/files/{found['id']}/original", file)
        except BaseException:
            path.unlink()
            raise


@app.command()
@with_api
def remove(api: Api, name: FileName, agent: AgentOption = None) -> None:
    """Delete a document, for every agent that holds its folder."""
    found = _find(api, agent, name)
    api.request("DELETE", f"/v1/folders/{found['folder_id']}/{found['id']}")
    print(plain_line(f"Removed {_full_name(found)}"))


def _folder_named(api: Api, name: str) -> str:
    found = api.get("/v1/folders", name=name) or [api.request("POST", "/v1/folders", json={"name": name})]
    return str(found[0]["id"])


def _own_folder(api: Api, agent: Any) -> str:
    """The folder that is named after the agent. Another agent of the same name must not share it."""
    name = agent["name"][:200].strip()
    for folder in api.get("/v1/folders", name=name):
        if set(api.get(f"/v1/folders/{folder['id']}/agents")) != {agent["id"]}:
            name = f"{name} {agent['id'][6:14]}"
    return _folder_named(api, name)


def _add_file(api: Api, folder_id: str, path: Path, duplicates: str) -> str:
    with naming_file_errors(path), path.open("rb") as content:
        options = {"files": {"file": (path.name, content)}, "params": {"duplicate_handling": duplicates}}
        file = api.request("POST", f"/v1/folders/{folder_id}/upload", **options)
    while file["processing_status"] not in ("completed", "error"):
        time.sleep(_POLL_SECONDS)
        file = api.get(f"/v1/folders/{folder_id}/files/{file['id']}")
    if file["error_message"]:
        api.request("DELETE", f"/v1/folders/{folder_id}/{file['id']}")
        raise Invalid(file["error_message"])
    notice = file["souveraine"]["notice"]
    return f"Added {file['file_name']}" + (f" ({notice})" if notice else "")


def _documents(api: Api, agent: str | None) -> list[Any]:
    return [
        file | {"folder_name": folder["name"]}
        for folder in api.get(f"{api.chosen_agent_path(agent)}/folders")
        for file in api.pages(f"/v1/folders/{folder['id']}/files", order="asc")
    ]


def _full_name(file: Any) -> str:
    return f"{file['folder_name']}/{file['file_name']}"


def _find(api: Api, agent: str | None, name: str) -> Any:
    found = [
        file for file in _documents(api, agent) if name in (file["id"], file["file_name"], _full_name(file))
    ]
    if not found:
        raise NotFound(f"the agent has no document {name!r}; see `souveraine documents list`")
    if len(found) > 1:
        raise Conflict(f"{len(found)} documents are named {name!r}; give FOLDER/FILE or an id")
    return found[0]
