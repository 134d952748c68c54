"""How a model's window is shared out."""

from collections.abc import Iterable
from dataclasses import dataclass

from souveraine.domain.messages import FRAMING_TOKENS
from souveraine.domain.text import estimate_tokens
from souveraine.v1.messages_pb2 import ToolSpec

SMALLEST_CONVERSATION = 128
_LARGEST_RESERVE = 4096
_TOOL_FRAMING_TOKENS = 20


@dataclass(frozen=True)
class Budget:
    """The tokens of a window, and those taken by the system message, the tools and the reply."""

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

    def block_allowance(self, block_tokens: int) -> int:
        """The tokens that the blocks may take, given that they take `block_tokens` of the system message."""
        return self.conversation + block_tokens - self._reserve(block_tokens)

    def is_crowded(self, block_tokens: int) -> bool:
        """Whether blocks must be cut. That is well past the allowance, so an accepted write is also shown."""
        return self.conversation < max(SMALLEST_CONVERSATION, self._reserve(block_tokens) // 2)

    def _reserve(self, block_tokens: int) -> int:
        """What blocks must leave for the conversation. They may always take half of what the two share."""
        half = (self.conversation + block_tokens) // 2
        return max(SMALLEST_CONVERSATION, min(self.window // 4, _LARGEST_RESERVE, half))
