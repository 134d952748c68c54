import os
import sys
from typing import Annotated

import typer

from souveraine.errors import Invalid
from souveraine_cli.options import DataDir
from souveraine_cli.output import one_line

app = typer.Typer()


@app.command()
def init(
    base_url: Annotated[
        str | None, typer.Option(help="An OpenAI-compatible endpoint, such as http://127.0.0.1:11434/v1")
    ] = None,
    api_key: Annotated[
        str | None, typer.Option(help="Its key, if it needs one.", envvar="SOUVERAINE_BIFROST__API_KEY")
    ] = None,
    model: Annotated[str | None, typer.Option(help="The default model. Default: the first listed.")] = None,
    data_dir: DataDir = None,
) -> None:
    """Connect your own model provider. It is saved only if it answers."""
    import asyncio

    from souveraine.settings import config_file
    from souveraine_bifrost.check import check_endpoint
    from souveraine_cli.config_editor import ConfigEditor

    config = ConfigEditor(config_file(data_dir))
    if base_url is None:
        if not sys.stdin.isatty():
            raise Invalid("give the provider's address with --base-url")
        base_url = typer.prompt("Address of an OpenAI-compatible endpoint")
        api_key = api_key or typer.prompt("API key (Enter for none)", "", show_default=False, hide_input=True)
        model = model or typer.prompt("Model (Enter for the first listed)", "", show_default=False)
    config.set_provider(base_url.strip(), api_key, model)

    provider = config.bifrost()
    print(one_line(f"Asking {provider.base_url} for a short answer"), file=sys.stderr)
    report = asyncio.run(check_endpoint(provider))
    config.set_provider(base_url.strip(), api_key, report.model)
    config.save()

    print(one_line(f"{report.model} answers, with a window of {report.context_window} tokens."))
    if not model and len(report.models) > 1:
        print(one_line(f"--model chooses another, such as {', '.join(report.models[:10])}"))
    print(f"Saved in {config.path}. It applies from the next start of `souveraine up`.")
    for variable in ("SOUVERAINE_BIFROST__BASE_URL", "SOUVERAINE_BIFROST__DEFAULT_MODEL"):
        if variable in os.environ:
            print(f"{variable} is set, and overrides the file.")
