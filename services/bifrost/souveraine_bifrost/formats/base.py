"""What a wire format is."""

import json
from abc import ABC, abstractmethod
from typing import Any, ClassVar

from souveraine_bifrost.call import Call
from souveraine_bifrost.dialect import SCHEMA_MODES, SchemaMode
from souveraine_bifrost.failures import invalid, refusal
from souveraine_bifrost.reply import Reply
from souveraine_bifrost.turns import Json


class WireFormat(ABC):
    """Serves one attempt: writes the request's body, and reads the events of the response into `reply`."""

    name: ClassVar[str]
    path: ClassVar[str]
    answer_name: ClassVar[str]
    """What its responses are called, in errors."""
    schema_modes: ClassVar[tuple[SchemaMode, ...]] = SCHEMA_MODES

    def __init__(self, reply: Reply) -> None:
        self.reply = reply

    @staticmethod
    def headers(key: str | None) -> dict[str, str]:
        return {"Authorization": f"Bearer {key}"} if key else {}

    @abstractmethod
    def body(self, call: Call) -> Json: ...

    @abstractmethod
    def _read(self, event: Json) -> None:
        """May raise any error of a wrong type or a missing key."""

    def read_line(self, line: bytes) -> None:
        """One line of an event stream. Not left to an SSE parser, which drops llama.cpp's `error:` lines."""
        field, _, value = line.decode("utf-8-sig", "replace").partition(":")
        if field == "error":
            raise refusal(value.strip())
        if field == "data" and (value := value.strip()):
            if value == "[DONE]":
                self.reply.done = True
            else:
                self.read_event(value)

    def read_event(self, text: str) -> None:
        """One event, or the whole response of a provider that does not stream."""
        try:
            event = json.loads(text)
            if event.get("error") or "error" in (event.get("object"), event.get("type")):
                raise refusal(text)
            self._read(event)
        except (ValueError, TypeError, AttributeError, LookupError, RecursionError) as error:
            raise invalid(f"sent something that is no {self.answer_name}: {text}") from error


def tokens(source: Any, *path: str) -> int:
    """A count from a usage object, or 0 for anything else."""
    for name in path:
        source = source.get(name) if isinstance(source, dict) else None
    return int(source) if isinstance(source, int | float) and 0 < source < 2**31 else 0


def dollars(usage: Json) -> float | None:
    """The price that OpenRouter and some proxies give with the counts."""
    cost = usage.get("cost")
    cost = cost.get("total_cost") if isinstance(cost, dict) else cost
    if not isinstance(cost, int | float) or not 0 <= cost < 1e6:
        return None
    # With the operator's own key behind it, OpenRouter's figure is only its fee.
    upstream = usage.get("is_byok") and (usage.get("cost_details") or {}).get("upstream_inference_cost")
    return float(cost) + (upstream if isinstance(upstream, int | float) and 0 < upstream < 1e6 else 0)
