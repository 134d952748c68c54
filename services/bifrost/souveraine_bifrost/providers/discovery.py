"""Parses providers' lists of models, and the status pages of Ollama, llama.cpp and LM Studio."""

import re
from dataclasses import dataclass, field
from typing import Any

from souveraine.domain.text import clean
from souveraine_bifrost.errors import invalid
from souveraine_bifrost.quirks.json_values import value_at

_NOT_FOR_CHAT = re.compile(
    r"embed|rerank|whisper|\btts\b|dall-e|gpt-image|moderation|transcribe|realtime|minilm|\bbge\b"
    r"|^(davinci|babbage|sora)\b",
    re.IGNORECASE,
)
_WINDOW_FIELDS = (
    "max_model_len",
    "context_length",
    "contextLength",
    "context_window",
    "max_context_length",
    "max_input_tokens",
)
_CAPABILITIES = {
    "images": ("image_input",),
    "strict": ("structured_outputs",),
    "effort": ("effort",),
    **{f"effort={level}": ("effort", level) for level in ("xhigh", "max")},
    **{f"thinking={kind}": ("thinking", "types", kind) for kind in ("adaptive", "enabled", "disabled")},
}
"""Where Anthropic's list says whether a model takes each."""
LOCAL_DEFAULT_WINDOW = 4096
"""What Ollama and LM Studio give a model that they load on demand on ordinary hardware."""


@dataclass(frozen=True)
class LocalServer:
    """What a server's own API reveals."""

    slots: int = 1
    windows: dict[str, int] = field(default_factory=dict)
    """The context windows of the models that are loaded."""
    window: int = LOCAL_DEFAULT_WINDOW
    """The context window of any other model."""
    loads_on_demand: bool = True
    """If not, it has one model, and answers to any name."""
    is_router: bool = False
    drops_tools: bool = False
    is_ollama: bool = False


@dataclass(frozen=True)
class Listing:
    """What a provider's list says of a model. Zero is unknown."""

    window: int = 0
    loaded_window: int = 0
    """The window that llama.cpp has loaded it with, or will."""
    output_limit: int = 0
    refused: frozenset[str] = frozenset()
    in_ollama_cloud: bool = False


def listed_models(page: Any) -> dict[str, Listing]:
    """The chat models on one page of a list, in the provider's order."""
    entries = page.get("data", page.get("models", page)) if isinstance(page, dict) else page
    if not isinstance(entries, list | None):
        raise invalid("answered with something other than a list of models")
    return {
        clean(entry["id"]): _listing(entry)
        for entry in _objects(entries)
        if isinstance(entry.get("id"), str)
        and not _NOT_FOR_CHAT.search(entry["id"])
        and entry.get("lifecycle") != "retired"
    }


def _listing(entry: dict[str, Any]) -> Listing:
    flags = re.search(
        r"(?:^| )(?:-c|--ctx-size)[ =](\d{1,9})\b", " ".join(_words(value_at(entry, "status", "args")))
    )
    limits = (
        value_at(entry, "top_provider", "max_completion_tokens"),
        entry.get("max_completion_tokens"),
        # Other lists mean the window by this name.
        entry.get("type") == "model" and entry.get("max_tokens"),
    )
    return Listing(
        window=next(filter(None, (_count(entry.get(name)) for name in _WINDOW_FIELDS)), 0),
        loaded_window=_count(value_at(entry, "meta", "n_ctx")) or (int(flags[1]) if flags else 0),
        output_limit=next(filter(None, map(_count, limits)), 0),
        in_ollama_cloud=entry.get("owned_by") == "ollama",
        refused=frozenset(
            name
            for name, path in _CAPABILITIES.items()
            if value_at(entry, "capabilities", *path, "supported") is False
        ),
    )


def reported_window(page: Any) -> int:
    """The window on Ollama's `/api/show` page (the model's maximum) or llama.cpp's `/props`."""
    facts = value_at(page, "model_info")
    items = facts.items() if isinstance(facts, dict) else ()
    lengths = (value for name, value in items if name.endswith(".context_length"))
    return _count(next(lengths, None) or value_at(page, "default_generation_settings", "n_ctx"))


def lacks_vision(page: Any) -> bool:
    """Whether the same pages say that the model takes no images. Ollama would drop them silently."""
    abilities = _words(value_at(page, "capabilities"))
    return (bool(abilities) and "vision" not in abilities) or value_at(page, "modalities", "vision") is False


def _ollama(page: Any) -> LocalServer | None:
    match page:
        case {"models": list(loaded)}:
            windows = {
                str(model.get("name")): _count(model.get("context_length")) for model in _objects(loaded)
            }
            windows |= {name.removesuffix(":latest"): window for name, window in windows.items()}
            return LocalServer(windows=windows, is_ollama=True)
    return None


def _llama_cpp(page: Any) -> LocalServer | None:
    match page:
        case {"default_generation_settings": {"n_ctx": window}}:
            return LocalServer(
                slots=_count(page.get("total_slots")) or 1,
                window=_count(window) or LOCAL_DEFAULT_WINDOW,
                loads_on_demand=not _count(window),
                is_router=not _count(window),
                drops_tools=value_at(page, "chat_template_caps", "supports_tools") is False,
            )
    return None


def _lm_studio(page: Any) -> LocalServer | None:
    models = _objects(value_at(page, "models"))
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


def _words(entries: Any) -> list[str]:
    return list(map(str, entries)) if isinstance(entries, list) else []


def _count(value: Any) -> int:
    return value if type(value) is int and 0 < value < 2**31 else 0
