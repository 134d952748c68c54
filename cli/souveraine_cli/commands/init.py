"""`init`: connects a model provider."""

from typing import Annotated

import typer

from souveraine_bifrost.providers.known_providers import HOSTED
from souveraine_cli.commands.options import DataDir

app = typer.Typer()


@app.command()
def init(
    provider: Annotated[
        str | None, typer.Option(help=f"One of {', '.join(HOSTED)}, ollama, lm-studio or llama.cpp.")
    ] = None,
    base_url: Annotated[
        str | None, typer.Option(help="Or any other's address, such as http://127.0.0.1:8000/v1")
    ] = None,
    api_key: Annotated[
        str | None, typer.Option(help="Its key, if it needs one.", envvar="SOUVERAINE_BIFROST__API_KEY")
    ] = None,
    model: Annotated[str | None, typer.Option(help="The default model. Default: one from its list.")] = None,
    wire_format: Annotated[
        str | None, typer.Option("--format", help="chat, anthropic or responses. Default: by the address.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Save it even if the model fails a check.")] = False,
    data_dir: DataDir = None,
) -> None:
    """Connect your own model provider. It is saved only if its model passes the checks."""
    from souveraine_cli.setup.wizard import connect_provider

    connect_provider(data_dir, provider, base_url, api_key, model, wire_format, force=force)
