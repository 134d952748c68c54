"""How a model's window is shared out."""

from collections.abc import Iterable
from dataclasses import dataclass

from souveraine.messages import FRAMING_TOKENS
from souveraine.text import estimate_tokens
from souveraine.v1.messages_pb2 import ToolSpec

SMALLEST_CONVERSATION = 128
_TOOL_FRAMING_TOKENS = 20


@dataclass(frozen=True)
class Budget:
    window: int
    system: int
    tools: int
    reply: int

    @classmethod
    def of(cls, window: int, system: str, tools: Iterable[ToolSpec], max_output: int | None) -> "Budget":
        tool_tokens = sum(
            _TOOL_FRAMING_TOKENS + estimate_tokens(t.name + t.description + t.parameters) for t in tools
        )
        reply = min(max_output or window // 8, window // 4)
        return cls(window, FRAMING_TOKENS + estimate_tokens(system), tool_tokens, reply)

    @property
    def fixed(self) -> int:
        return self.system + self.tools

    @property
    def conversation(self) -> int:
        return self.window - self.fixed - self.reply
