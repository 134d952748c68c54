"""The wire formats. A new one is a module here, an entry in `FORMATS` and a value of the setting."""

from urllib.parse import urlsplit

from souveraine.settings.bifrost import ProviderSettings
from souveraine_bifrost.dialect import Dialect, Quirk
from souveraine_bifrost.formats.anthropic import AnthropicMessages
from souveraine_bifrost.formats.base import WireFormat
from souveraine_bifrost.formats.chat import ChatCompletions
from souveraine_bifrost.formats.responses import Responses

FORMATS: dict[str, type[WireFormat]] = {
    one.name: one for one in (ChatCompletions, AnthropicMessages, Responses)
}


def provider_format(settings: ProviderSettings) -> type[WireFormat]:
    if settings.format != "auto":
        return FORMATS[settings.format]
    host = urlsplit(settings.base_url or "").hostname or ""
    if host == "api.anthropic.com":
        return AnthropicMessages
    return Responses if f".{host}".endswith(".api.openai.com") else ChatCompletions


def model_format(usual: type[WireFormat], dialect: Dialect) -> type[WireFormat]:
    return Responses if Quirk.RESPONSES in dialect.quirks and "responses" not in dialect.refused else usual
