"""Reading what providers say about their models."""

import re
from dataclasses import dataclass, field
from typing import Any

from souveraine.text import clean
from souveraine_bifrost.failures import invalid

_NOT_FOR_CHAT = re.compile(
    r"embed|rerank|whisper|\btts\b|dall-e|gpt-image|moderation|transcribe|realtime|minilm|\bbge\b"
    r"|^(davinci|babbage|sora)\b",
    re.IGNORECASE,
)
_WINDOW_FIELDS = ("max_model_len", "context_length", "contextLength", "context_window", "max_input_tokens")
LOCAL_DEFAULT_WINDOW = 4096
"""What Ollama and LM Studio give a model that they load on demand on ordinary hardware."""


@dataclass(frozen=True)
class LocalServer:
    """What a server's own API reveals."""

    slots: int = 1
    windows: dict[str, int] = field(default_factory=dict)
    """Of the models that are loaded now."""
    window: int = LOCAL_DEFAULT_WINDOW
    """Of the others."""
    loads_on_demand: bool = True
    drops_tools: bool = False
    reasoning_field: str = "reasoning_content"


def listed_models(page: Any) -> dict[str, int]:
    """Chat models in the provider's order, with their windows or 0."""
    entries = page.get("data", page.get("models", page)) if isinstance(page, dict) else page
    if not isinstance(entries, list | None):
        raise invalid("answered with something other than a list of models")
    return {
        clean(entry["id"]): next(filter(None, (_count(entry.get(name)) for name in _WINDOW_FIELDS)), 0)
        for entry in _objects(entries)
        if isinstance(entry.get("id"), str) and not _NOT_FOR_CHAT.search(entry["id"])
    }


def _ollama(page: Any) -> LocalServer | None:
    match page:
        case {"models": list(loaded)}:
            windows = {
                str(model.get("name")): _count(model.get("context_length")) for model in _objects(loaded)
            }
            windows |= {name.removesuffix(":latest"): window for name, window in windows.items()}
            return LocalServer(windows=windows, reasoning_field="reasoning")
    return None


def _llama_cpp(page: Any) -> LocalServer | None:
    match page:
        case {"default_generation_settings": {"n_ctx": window}}:
            abilities = page.get("chat_template_caps")
            return LocalServer(
                slots=_count(page.get("total_slots")) or 1,
                window=_count(window) or LOCAL_DEFAULT_WINDOW,
                loads_on_demand=False,
                drops_tools=isinstance(abilities, dict) and abilities.get("supports_tools") is False,
            )
    return None


def _lm_studio(page: Any) -> LocalServer | None:
    models = _objects(page.get("models")) if isinstance(page, dict) else []
    windows: dict[str, int] = {}
    for model in models:
        for instance in _objects(model.get("loaded_instances")):
            if isinstance(config := instance.get("config"), dict):
                window = _count(config.get("context_length"))
                windows |= {str(model.get("key")): window, str(instance.get("id")): window}
    return LocalServer(windows=windows) if any("loaded_instances" in model for model in models) else None


PROBES = {"/props": _llama_cpp, "/api/ps": _ollama, "/api/v1/models": _lm_studio}


def _objects(entries: Any) -> list[dict[str, Any]]:
    return [entry for entry in entries if isinstance(entry, dict)] if isinstance(entries, list) else []


def _count(value: Any) -> int:
    return value if isinstance(value, int) and 0 < value < 2**31 else 0
