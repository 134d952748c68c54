"""The providers that are offered by name, and the local servers that `init` looks for."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import urlsplit

from souveraine.errors import Invalid


@dataclass(frozen=True)
class KnownProvider:
    base_url: str
    key_variable: str = ""
    """The environment variable that holds its key. Empty for a local server."""
    preferred: tuple[str, ...] = ()
    """Patterns that pick the default model, since a provider's list is in no useful order."""
    format: str | None = None
    """Its wire format, needed when `--base-url` gives it another address."""


HOSTED = {
    "anthropic": KnownProvider(
        "https://api.anthropic.com", "ANTHROPIC_API_KEY", ("claude-sonnet",), "anthropic"
    ),
    "openai": KnownProvider(
        "https://api.openai.com/v1", "OPENAI_API_KEY", (r"gpt-5\.6$", r"gpt-[5-9][.\d]*$"), "responses"
    ),
    "gemini": KnownProvider(
        "https://generativelanguage.googleapis.com/v1beta/openai",
        "GEMINI_API_KEY",
        (r"gemini-flash-latest$", "flash$"),
    ),
    "openrouter": KnownProvider(
        "https://openrouter.ai/api/v1", "OPENROUTER_API_KEY", (r"^anthropic/claude-sonnet",)
    ),
    "deepseek": KnownProvider("https://api.deepseek.com", "DEEPSEEK_API_KEY"),
    "mistral": KnownProvider("https://api.mistral.ai/v1", "MISTRAL_API_KEY", ("mistral-medium-latest",)),
    "moonshot": KnownProvider("https://api.moonshot.ai/v1", "MOONSHOT_API_KEY", ("kimi-k",)),
    "groq": KnownProvider("https://api.groq.com/openai/v1", "GROQ_API_KEY", ("gpt-oss-120b",)),
    "fireworks": KnownProvider(
        "https://api.fireworks.ai/inference/v1", "FIREWORKS_API_KEY", ("kimi", "deepseek")
    ),
    "ollama-cloud": KnownProvider("https://ollama.com/v1", "OLLAMA_API_KEY", ("gpt-oss",)),
}


def local_servers(environment: Mapping[str, str] = os.environ) -> dict[str, KnownProvider]:
    """The model servers that may run on this machine, at their usual ports or the environment's."""
    ollama = environment.get("OLLAMA_HOST", "").strip()
    try:
        ports = {
            "ollama": urlsplit(ollama if "//" in ollama else f"//{ollama}").port or 11434,
            "lm-studio": 1234,
            "llama.cpp": int(environment.get("LLAMA_ARG_PORT") or 8080),
        }
    except ValueError as error:
        raise Invalid(f"OLLAMA_HOST or LLAMA_ARG_PORT names no port: {error}") from error
    return {name: KnownProvider(f"http://127.0.0.1:{port}/v1") for name, port in ports.items()}


def provider_named(name: str) -> KnownProvider:
    def plain(text: str) -> str:
        return "".join(filter(str.isalnum, text.lower()))

    known = HOSTED | local_servers()
    wanted = {"claude": "anthropic", "google": "gemini", "kimi": "moonshot"}.get(plain(name), plain(name))
    if found := next((provider for key, provider in known.items() if plain(key) == wanted), None):
        return found
    raise Invalid(f"there is no provider {name}; there are {', '.join(known)}, or give --base-url")
