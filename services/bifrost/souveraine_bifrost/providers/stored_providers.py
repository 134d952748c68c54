"""Providers that an operator adds or changes while the server runs. Their keys are sealed in the store."""

import re
from typing import Any

from pydantic import ValidationError
from sqlalchemy import Connection

from souveraine.errors import Conflict, Invalid, NotFound, describe_problems
from souveraine.runtime.secrets import seal, unseal
from souveraine.settings import Settings
from souveraine.settings.bifrost import PROVIDER_NAME, ProviderSettings
from souveraine.store.account import providers
from souveraine.store.account.providers import StoredProvider

MAX_PROVIDERS = 100
_MAX_NAME = 64
_FIELDS = set(ProviderSettings.model_fields)


def with_key(settings: Settings, stored: StoredProvider) -> ProviderSettings:
    key = stored.sealed_key and unseal(settings, stored.sealed_key)
    return ProviderSettings.model_validate(stored.settings | {"api_key": key})


def public_settings(provider: ProviderSettings) -> dict[str, Any]:
    return provider.model_dump(mode="json", include=_FIELDS - {"api_key"})


def save(
    connection: Connection, settings: Settings, name: str, changes: dict[str, Any], create: bool
) -> None:
    """Creates or changes a provider. One from the settings is stored as a copy, which overrides it."""
    providers.save_provider(connection, changed(connection, settings, name, changes, create))


def changed(
    connection: Connection, settings: Settings, name: str, changes: dict[str, Any], create: bool | None
) -> StoredProvider:
    """The provider as it would be stored. With `create` None, it may be new or not."""
    if not re.fullmatch(PROVIDER_NAME, name) or len(name) > _MAX_NAME or not name.strip("."):
        raise Invalid(f"name: may have up to {_MAX_NAME} letters, digits, dots, hyphens and underscores")
    if unknown := sorted(set(changes) - _FIELDS):
        raise Invalid(f"{unknown[0]}: a provider has no such setting; there are {', '.join(sorted(_FIELDS))}")
    stored = {one.name: one for one in providers.list_providers(connection) if one.settings}
    old = stored.get(name) or _configured(settings, name)
    if create and old:
        raise Conflict(f"the provider {name} exists already; change it with PATCH")
    if create is False and not old:
        raise NotFound(f"Provider {name} not found")
    if name not in stored and len(stored) >= MAX_PROVIDERS:
        raise Invalid(f"there may be at most {MAX_PROVIDERS} providers")
    old = old or StoredProvider(name, {}, None)
    try:
        given = {key: value for key, value in (old.settings | changes).items() if value is not None}
        new = ProviderSettings.model_validate(given)
    except ValidationError as error:
        raise Invalid(describe_problems(error.errors())) from None
    if new.base_url is None:
        raise Invalid("base_url: a provider needs an address")
    sealed = old.sealed_key
    if "api_key" in changes:
        sealed = _sealed_key(settings, new)
    elif sealed and new.base_url != old.settings["base_url"]:
        raise Invalid("api_key: a key is never sent to a new address; give it again, or remove it")
    return StoredProvider(name, public_settings(new), sealed)


def delete(connection: Connection, settings: Settings, name: str) -> None:
    """Removes a provider. Its name stays taken, or its agents' prompts would go to the default one."""
    stored = any(one.name == name and one.settings for one in providers.list_providers(connection))
    configured = name in settings.bifrost.all_providers
    if not stored and configured:
        raise Conflict(f"the provider {name} is named in the server's settings; take it out there")
    if not stored:
        raise NotFound(f"Provider {name} not found")
    if configured:
        providers.delete_provider(connection, name)
    else:
        providers.save_provider(connection, StoredProvider(name, {}, None))


def _configured(settings: Settings, name: str) -> StoredProvider | None:
    if (provider := settings.bifrost.all_providers.get(name)) is None:
        return None
    return StoredProvider(name, public_settings(provider), _sealed_key(settings, provider))


def _sealed_key(settings: Settings, provider: ProviderSettings) -> str | None:
    return seal(settings, provider.api_key.get_secret_value()) if provider.api_key else None
