"""The default model and the tiers' models. What an operator saved through the API wins over the settings."""

from collections.abc import Collection, Mapping

from sqlalchemy import Connection

from souveraine.errors import Invalid
from souveraine.settings.bifrost import BifrostSettings
from souveraine.store.account import server_choices
from souveraine.v1.bifrost_pb2 import TIER_FAST, TIER_REASONING, TIER_STRUCTURED

DEFAULT_ROLE = "default"
TIER_ROLES = {TIER_FAST: "fast", TIER_STRUCTURED: "structured", TIER_REASONING: "reasoning"}


def configured_roles(settings: BifrostSettings) -> dict[str, str | None]:
    return {DEFAULT_ROLE: settings.default_model, **dict(settings.tiers)}


def save_roles(connection: Connection, changes: Mapping[str, str], providers: Collection[str]) -> None:
    """An empty handle gives its role back to the settings."""
    for handle in filter(None, changes.values()):
        prefix, _, name = handle.partition("/")
        if not name.strip() or prefix not in providers:
            known = ", ".join(providers) or "none"
            raise Invalid(f"{handle} must be a provider's name, a slash and a model; the providers: {known}")
    saved = server_choices.lock_choices(connection, "models")
    server_choices.save_choices(connection, "models", saved | {r: h or None for r, h in changes.items()})
