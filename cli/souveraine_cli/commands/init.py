import os
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from souveraine.errors import Invalid, Unavailable
from souveraine_cli.commands.options import DataDir
from souveraine_cli.common.output import plain_line
from souveraine_cli.setup.known_providers import HOSTED, KnownProvider, provider_named

if TYPE_CHECKING:
    from souveraine.settings import Settings

app = typer.Typer()

_MODELS_SHOWN = 20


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
    import asyncio
    import logging

    from souveraine.settings import config_file, load_settings
    from souveraine_cli.setup import provider_checks
    from souveraine_cli.setup.config_editor import ConfigEditor

    logging.disable()  # Bifrost would log what is printed here.
    config, settings = ConfigEditor(config_file(data_dir)), load_settings(data_dir)
    asking = not (provider or base_url) and sys.stdin.isatty()
    chosen = (
        provider_named(provider)
        if provider
        else KnownProvider(base_url)
        if base_url
        else _choose(settings, asking)
    )
    # A vendor's own variable holds a key for that vendor's address alone.
    api_key = api_key or (None if base_url else os.environ.get(chosen.key_variable))
    if asking and not api_key and (chosen.key_variable or "127.0.0.1" not in chosen.base_url):
        api_key = typer.prompt("API key (Enter for none)", "", show_default=False, hide_input=True)
    address = (base_url or chosen.base_url).strip()
    if provider and base_url and not wire_format:
        wire_format = chosen.format
    config.set_provider(address, api_key=api_key, default_model=model, format=wire_format)
    if chosen.key_variable and not config.bifrost().api_key:
        raise Invalid(f"{provider or address} needs a key: give --api-key, or set {chosen.key_variable}")

    def with_config() -> "Settings":
        return settings.model_copy(update={"bifrost": config.bifrost()})

    if not model and (asking or not config.bifrost().default_model):
        offered = asyncio.run(provider_checks.offered_models(with_config()))
        model = provider_checks.preferred_model(offered, chosen.preferred)
        if len(offered) > 1:
            print(
                plain_line(
                    f"--model chooses among {len(offered)}, such as {', '.join(offered[:_MODELS_SHOWN])}"
                )
            )
            model = typer.prompt("Model", model) if asking else model
        config.set_provider(address, default_model=model)
    _prove(with_config(), force)
    config.save()
    print(f"Saved in {config.path}. It applies from the next start of `souveraine up`.")
    for variable in ("SOUVERAINE_BIFROST__BASE_URL", "SOUVERAINE_BIFROST__DEFAULT_MODEL"):
        if variable in os.environ:
            print(f"{variable} is set, and overrides the file.")


def _choose(settings: "Settings", asking: bool) -> KnownProvider:
    import asyncio

    from souveraine_cli.setup.provider_checks import running_servers

    running = asyncio.run(running_servers(settings))
    for name, models in running.items():
        print(plain_line(f"Found {name} on this machine, with {', '.join(models[:_MODELS_SHOWN])}"))
    if not asking:
        if len(running) == 1:
            return provider_named(*running)
        raise Invalid(f"name one with --provider ({', '.join([*running, *HOSTED])}), or give --base-url")
    print(f"Providers: {', '.join([*running, *HOSTED])}")
    answer = typer.prompt("Provider, or any other's address", next(iter(running), None)).strip()
    return KnownProvider(answer) if "://" in answer else provider_named(answer)


def _prove(settings: "Settings", force: bool) -> None:
    import asyncio

    from souveraine_cli.setup.provider_checks import try_default_model

    name = settings.bifrost.default_model
    print(plain_line(f"Trying {name} at {settings.bifrost.base_url}"), file=sys.stderr)
    proof, lost = asyncio.run(try_default_model(settings))
    for step in proof.steps:
        print(f"{step.status:9}{plain_line(step.name + (step.detail and f': {step.detail}'))}")
    failed = next((step for step in proof.steps if step.status == "failed"), None)
    if failed and not force:
        raise Unavailable(
            f"not saved (--force saves it anyway), since the {failed.name} failed: {failed.detail}"
        )
    assumed = " That is assumed: set bifrost.context_window if you know better." * proof.model.window_assumed
    print(plain_line(f"{name} has a window of {proof.model.context_window} tokens.{assumed}"))
    for finding in lost:
        print(f"{finding.status:9}{plain_line(finding.detail)}\n{'':9}{finding.remedy}")
