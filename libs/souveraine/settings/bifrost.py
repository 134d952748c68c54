import re
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, model_validator

from souveraine.settings.section import Section

DEFAULT_PROVIDER = "default"
"""In handles, the provider at `bifrost.base_url`."""
PROVIDER_NAME = r"[\w.-]+"

MIN_WINDOW = 256


def _trimmed(value: Any) -> Any:
    """A blank value is an unset one, as compose files pass it."""
    return (value.strip() or None) if isinstance(value, str) else value


def _checked_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("must be an address such as http://127.0.0.1:11434")
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise ValueError("must hold no password, query or fragment; a key belongs in api_key")
    return url


def _checked_key(key: SecretStr) -> SecretStr:
    if not re.fullmatch(r"[ -~]*", key.get_secret_value()):
        raise ValueError("must be one line of ASCII")
    return key


Handle = Annotated[str | None, BeforeValidator(_trimmed)]
_Url = Annotated[str, AfterValidator(_checked_url)]
_Key = Annotated[SecretStr, AfterValidator(_checked_key)]
OptionalUrl = Annotated[_Url | None, BeforeValidator(_trimmed)]
OptionalKey = Annotated[_Key | None, BeforeValidator(_trimmed)]


class Price(Section):
    """Dollars for a million tokens."""

    input: float = Field(ge=0, le=1e6)
    output: float = Field(ge=0, le=1e6)
    cached_input: float | None = Field(None, ge=0, le=1e6)


class ProviderSettings(Section):
    base_url: OptionalUrl = None
    api_key: OptionalKey = None
    format: Literal["auto", "chat", "anthropic", "responses"] = "auto"
    slots: int | None = Field(None, ge=1)
    """Calls at a time. Unset: what a recognised local server can take, and no limit for any other."""
    context_window: int | None = Field(None, ge=MIN_WINDOW, lt=2**31)
    """Replaces what the provider says of its models' windows."""
    tool_calling: Literal["auto", "native", "json"] = "auto"
    max_tokens_parameter: Literal["auto", "max_tokens", "max_completion_tokens"] = "auto"
    prices: dict[str, Price] = Field(default_factory=dict)
    """By a model's name, or `*` for all, for models whose price is not known otherwise."""


class Tiers(Section):
    """Models for background work. Each defaults to the agent's own."""

    fast: Handle = None
    structured: Handle = None
    reasoning: Handle = None


class BifrostSettings(ProviderSettings):
    default_model: Handle = None
    fallback_models: tuple[str, ...] = ()
    tiers: Tiers = Tiers()
    providers: dict[str, ProviderSettings] = Field(default_factory=dict)
    connect_seconds: float = Field(10, gt=0)
    first_token_seconds: float = Field(900, gt=0)
    idle_seconds: float = Field(300, gt=0)
    """Between tokens. Ollama is silent while it writes a tool call."""
    retries: int = Field(2, ge=0, le=10)
    max_retry_after_seconds: float = Field(30, ge=0)
    json_max_tokens: int = Field(1024, ge=16)
    """Caps the replies of a model without native tool calling."""

    @model_validator(mode="after")
    def _check_providers(self) -> Self:
        for name, provider in self.providers.items():
            if not re.fullmatch(PROVIDER_NAME, name) or (name == DEFAULT_PROVIDER and self.base_url):
                raise ValueError(f"providers: {name!r} cannot be a provider's name")
            if provider.base_url is None:
                raise ValueError(f"providers.{name}.base_url is missing")
        return self

    @property
    def configured(self) -> bool:
        """Whether the operator named a provider. Without one, the starter model answers."""
        return self.base_url is not None or bool(self.providers)

    @property
    def all_providers(self) -> dict[str, ProviderSettings]:
        return ({DEFAULT_PROVIDER: self} if self.base_url else {}) | self.providers
