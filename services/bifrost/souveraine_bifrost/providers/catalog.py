"""Hosted models' context windows and prices, from the data that `genai-prices` ships, never fetched."""

import contextlib
from functools import lru_cache
from typing import TYPE_CHECKING

from souveraine.settings.bifrost import Price
from souveraine.v1.messages_pb2 import Usage

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, Provider


@lru_cache(256)
def _vendor(url: str) -> "Provider | None":
    if not url.startswith("https://"):
        return None
    from genai_prices.data_snapshot import get_snapshot  # 7 MB, which a local model never needs.

    with contextlib.suppress(LookupError):
        return get_snapshot().find_provider(None, None, url)
    return None


@lru_cache(4096)
def _find(url: str, model: str) -> "tuple[Provider, ModelInfo] | None":
    """Looks a model up. At an unknown address, such as a proxy's, its name alone decides."""
    from genai_prices.data_snapshot import get_snapshot

    for name in dict.fromkeys((model, model.rpartition("/")[2])):
        with contextlib.suppress(LookupError):
            return get_snapshot().find_provider_model(name, _vendor(url), None, None)
    return None


def is_hosted(url: str) -> bool:
    return _vendor(url) is not None


def known_window(url: str, model: str) -> int:
    found = _find(url, model)
    return (found and found[1].context_window) or 0


def known_price(url: str, model: str, usage: Usage) -> float | None:
    import genai_prices

    if (found := _find(url, model)) is None:
        return None
    cached = min(usage.cached_tokens, usage.prompt_tokens)
    counts = genai_prices.Usage(
        input_tokens=usage.prompt_tokens,
        cache_read_tokens=cached,
        cache_write_tokens=min(usage.cache_write_tokens, usage.prompt_tokens - cached),
        output_tokens=usage.completion_tokens,
    )
    return float(found[1].calc_price(counts, found[0]).total_price)


def price_at(price: Price, usage: Usage) -> float:
    cached = min(usage.cached_tokens, usage.prompt_tokens)
    cached_rate = price.input if price.cached_input is None else price.cached_input
    read = (usage.prompt_tokens - cached) * price.input + cached * cached_rate
    return (read + usage.completion_tokens * price.output) / 1e6
