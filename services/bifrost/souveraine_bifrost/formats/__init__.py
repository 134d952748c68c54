"""The wire formats. To add one, add its name to the setting `format`, and a module of that name here."""

from importlib import import_module
from typing import get_args
from urllib.parse import urlsplit

from souveraine.settings.bifrost import ProviderSettings
from souveraine_bifrost.formats.base import WireFormat
from souveraine_bifrost.quirks.dialect import Dialect, Quirk

FORMATS: dict[str, type[WireFormat]] = {
    name: import_module(f"{__name__}.{name}").FORMAT
    for name in get_args(ProviderSettings.model_fields["format"].annotation)
    if name != "auto"
}


def provider_format(settings: ProviderSettings) -> type[WireFormat]:
    """The format that the settings name. For `auto`, the provider's host decides."""
    if settings.format != "auto":
        return FORMATS[settings.format]
    host = urlsplit(settings.base_url or "").hostname or ""
    if host == "api.anthropic.com":
        return FORMATS["anthropic"]
    return FORMATS["responses" if f".{host}".endswith(".api.openai.com") else "chat"]


def model_format(usual: type[WireFormat], dialect: Dialect) -> type[WireFormat]:
    """The provider's usual format, unless this model has demanded Responses."""
    demanded = Quirk.RESPONSES in dialect.quirks and "responses" not in dialect.refused
    return FORMATS["responses"] if demanded else usual
