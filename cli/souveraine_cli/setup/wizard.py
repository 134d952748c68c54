"""The steps of `init`: choose a provider and a model, check that they work, and save them."""

import asyncio
import logging
import os
import sys
from pathlib import Path

import typer

from souveraine.errors import Invalid, Unavailable
from souveraine.settings import Settings, config_file, load_settings
from souveraine.store.account.server_choices import get_choices
from souveraine_bifrost.providers.known_providers import HOSTED, KnownProvider, provider_named
from souveraine_bifrost.routing.trial import preferred_model
from souveraine_cli.common.output import plain_line
from souveraine_cli.doctor.storage import read_if_possible
from souveraine_cli.setup.config_editor import ConfigEditor
from souveraine_cli.setup.provider_checks import (
    offered_handles,
    running_servers,
    try_default_model,
)

_MODELS_SHOWN = 20


def connect_provider(
    data_dir: Path | None,
    provider: str | None,
    base_url: str | None,
    api_key: str | None,
    model: str | None,
    wire_format: str | None,
    *,
    force: bool,
) -> None:
    logging.disable()  # Bifrost would log what is printed here.
    config, settings = ConfigEditor(config_file(data_dir)), load_settings(data_dir)
    interactive = not (provider or base_url) and sys.stdin.isatty()
    chosen = (
        provider_named(provider)
        if provider
        else KnownProvider(base_url)
        if base_url
        else _choose_provider(settings, interactive)
    )
    # A vendor's own variable holds a key for that vendor's address alone.
    api_key = api_key or (None if base_url else os.environ.get(chosen.key_variable))
    if interactive and not api_key and (chosen.key_variable or "127.0.0.1" not in chosen.base_url):
        api_key = typer.prompt("API key (Enter for none)", "", show_default=False, hide_input=True)
    address = (base_url or chosen.base_url).strip()
    if provider and base_url and not wire_format:
        wire_format = chosen.format
    config.set_provider(address, api_key=api_key, default_model=model, format=wire_format)
    if chosen.key_variable and not config.bifrost().api_key:
        raise Invalid(f"{provider or address} needs a key: give --api-key, or set {chosen.key_variable}")

    def with_config() -> Settings:
        return settings.model_copy(update={"bifrost": config.bifrost()})

    if not model and (interactive or not config.bifrost().default_model):
        offered = asyncio.run(offered_handles(with_config()))
        model = preferred_model(offered, chosen.preferred)
        if len(offered) > 1:
            examples = ", ".join(offered[:_MODELS_SHOWN])
            print(plain_line(f"--model chooses among {len(offered)}, such as {examples}"))
            model = typer.prompt("Model", model) if interactive else model
        config.set_provider(address, default_model=model)
    _check_model(with_config(), force)
    config.save()
    print(f"Saved in {config.path}. It applies from the next start of `souveraine up`.")
    for variable in ("SOUVERAINE_BIFROST__BASE_URL", "SOUVERAINE_BIFROST__DEFAULT_MODEL"):
        if variable in os.environ:
            print(f"{variable} is set, and overrides the file.")
    saved = asyncio.run(read_if_possible(settings, lambda connection: get_choices(connection, "models")))
    if handle := (saved or {}).get("default"):
        print(plain_line(f"{handle} was made the default in the browser, and overrides the file."))


def _choose_provider(settings: Settings, interactive: bool) -> KnownProvider:
    running = asyncio.run(running_servers(settings))
    for name, models in running.items():
        print(plain_line(f"Found {name} on this machine, with {', '.join(models[:_MODELS_SHOWN])}"))
    if not interactive:
        if len(running) == 1:
            return provider_named(*running)
        raise Invalid(f"name one with --provider ({', '.join([*running, *HOSTED])}), or give --base-url")
    print(f"Providers: {', '.join([*running, *HOSTED])}")
    answer = typer.prompt("Provider, or any other's address", next(iter(running), None)).strip()
    return KnownProvider(answer) if "://" in answer else provider_named(answer)


def _check_model(settings: Settings, force: bool) -> None:
    name = settings.bifrost.default_model
    print(plain_line(f"Trying {name} at {settings.bifrost.base_url}"), file=sys.stderr)
    proof, findings = asyncio.run(try_default_model(settings))
    for step in proof.steps:
        print(f"{step.status:9}{plain_line(step.name + (step.detail and f': {step.detail}'))}")
    failed = next((step for step in proof.steps if step.status == "failed"), None)
    if failed and not force:
        raise Unavailable(
            f"not saved (--force saves it anyway), since the {failed.name} failed: {failed.detail}"
        )
    assumed = " That is assumed: set bifrost.context_window if you know better." * proof.model.window_assumed
    print(plain_line(f"{name} has a window of {proof.model.context_window} tokens.{assumed}"))
    for finding in findings:
        print(f"{finding.status:9}{plain_line(finding.detail)}\n{'':9}{finding.remedy}")
