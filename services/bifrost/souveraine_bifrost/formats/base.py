"""The base class of wire formats. A format's module names its subclass as `FORMAT`."""

import json
from abc import ABC, abstractmethod
from typing import Any, ClassVar

from souveraine_bifrost.errors import invalid, parse_error
from souveraine_bifrost.quirks.call import Call
from souveraine_bifrost.quirks.dialect import SCHEMA_MODES, SchemaMode
from souveraine_bifrost.quirks.json_values import Json, value_at
from souveraine_bifrost.replies.reply import Reply


class WireFormat(ABC):
    """Serves one attempt: writes the request's body, and reads the events of the response into `reply`."""

    name: ClassVar[str]
    """Its module's name, and its value of the setting `format`."""
    path: ClassVar[str]
    answer_name: ClassVar[str]
    """What its responses are called, in errors."""
    schema_modes: ClassVar[tuple[SchemaMode, ...]] = SCHEMA_MODES
    requires_output_cap: ClassVar[bool] = False

    def __init__(self, reply: Reply) -> None:
        self.reply = reply

    @staticmethod
    def headers(key: str | None) -> dict[str, str]:
        return {"Authorization": f"Bearer {key}"} if key else {}

    @abstractmethod
    def body(self, call: Call) -> Json: ...

    @abstractmethod
    def _read(self, event: Json) -> None:
        """Reads one event into `reply`. A wrong type or a missing key may simply raise."""

    def read_line(self, line: bytes) -> None:
        """Reads one line of an event stream. An SSE parser would drop llama.cpp's `error:` lines."""
        field, _, value = line.decode("utf-8-sig", "replace").partition(":")
        if field == "error":
            raise parse_error(value.strip())
        if field == "data" and (value := value.strip()):
            if value == "[DONE]":
                self.reply.done = True
            else:
                self.read_event(value)

    def read_event(self, text: str) -> None:
        """Reads one event, or the whole response of a provider that does not stream."""
        try:
            event = json.loads(text)
            if event.get("error") or "error" in (event.get("object"), event.get("type")):
                raise parse_error(text)
            self._read(event)
        except (ValueError, TypeError, AttributeError, LookupError, RecursionError) as error:
            raise invalid(f"sent something that is no {self.answer_name}: {text}") from error


def token_count(source: Any, *path: str) -> int:
    """A count from a usage object, or 0 for anything else."""
    count = value_at(source, *path)
    return int(count) if isinstance(count, int | float) and 0 < count < 2**31 else 0


def reported_cost(usage: Json) -> float | None:
    """The price that OpenRouter and some proxies give with the counts."""
    cost = usage.get("cost")
    cost = cost.get("total_cost") if isinstance(cost, dict) else cost
    if not isinstance(cost, int | float) or not 0 <= cost < 1e6:
        return None
    # With the operator's own key behind it, OpenRouter's figure is only its fee.
    upstream = usage.get("is_byok") and (usage.get("cost_details") or {}).get("upstream_inference_cost")
    return float(cost) + (upstream if isinstance(upstream, int | float) and 0 < upstream < 1e6 else 0)
