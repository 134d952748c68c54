"""`secrets list`, `show` and `rotate`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from souveraine.errors import Invalid, NotFound
from souveraine_cli.commands.options import AsJson, DataDir
from souveraine_cli.common.output import print_json, print_table

app = typer.Typer(help="Manage the server's own secrets.", no_args_is_help=True)

_NAME = typer.Argument(help="As `secrets list` shows it.", metavar="NAME")


@app.command("list")
def list_secrets(data_dir: DataDir = None, as_json: AsJson = False) -> None:
    """Show where each secret comes from, and which services need it."""
    from souveraine.settings import load_settings
    from souveraine.settings.cluster import HOLDERS
    from souveraine_cli.installation.secret_files import source_of

    settings = load_settings(data_dir)
    rows = [(purpose, str(source_of(settings, purpose)), holders) for purpose, holders in HOLDERS.items()]
    if as_json:
        return print_json([dict(zip(("name", "source", "holders"), row, strict=True)) for row in rows])
    return print_table(["NAME", "SOURCE", "HOLDERS"], ((*row[:2], " ".join(row[2])) for row in rows))


@app.command()
def show(name: Annotated[str, _NAME], data_dir: DataDir = None, as_json: AsJson = False) -> None:
    """Print one secret."""
    from souveraine.settings import load_settings
    from souveraine_cli.installation.secret_files import EACH_START, purpose_named, source_of, with_own_secret

    settings, purpose = with_own_secret(load_settings(data_dir)), purpose_named(name)
    source = source_of(settings, purpose)
    if isinstance(source, Path) and not source.exists():
        raise NotFound(f"{source} does not exist here: start the server once, or use the `cli` container")
    if source == EACH_START and not settings.cluster.given_secret(purpose):
        raise NotFound(f"the {purpose} secret is {EACH_START}, and none is running")
    secret = settings.cluster.read_secret(purpose)
    if as_json:
        print_json({"name": purpose, "secret": secret})
    else:
        print(secret)


@app.command()
def rotate(
    name: Annotated[str | None, _NAME] = None,
    stdin: Annotated[bool, typer.Option("--stdin", help="Read the new one from standard input.")] = False,
    data_dir: DataDir = None,
) -> None:
    """Replace one secret, or all that the data folder keeps, losing nothing. The server must be stopped."""
    from souveraine_cli.installation.secret_files import purpose_named
    from souveraine_cli.installation.secret_rotation import rotate_secrets

    if stdin and name is None:
        raise Invalid("--stdin needs the secret's name, since each has a value of its own")
    purpose = None if name is None else purpose_named(name)
    for line in rotate_secrets(data_dir, purpose, sys.stdin.readline().strip() if stdin else None):
        print(line)
