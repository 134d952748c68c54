"""A scripted step as blocks of thought, text and calls, which each wire format renders in its own way."""

import re
from dataclasses import dataclass, field

from tests.support.model_steps import HANG_UP, Gate


def is_pause(piece):
    return piece is HANG_UP or isinstance(piece, Gate)


@dataclass
class Block:
    kind: str
    """One of "thought", "text" and "call"."""
    pieces: list = field(default_factory=list)
    """Strings, and between them any gate or hang-up."""
    name: str = ""
    id: str | None = None

    @property
    def text(self):
        return "".join(piece for piece in self.pieces if not is_pause(piece))

    def stream(self, event):
        return [piece if is_pause(piece) else event(piece) for piece in self.pieces]


@dataclass
class Usage:
    input: int
    """The whole prompt, its cached part included."""
    output: int
    """Thought included."""
    thought: int
    cache_read: int
    cache_written: int


@dataclass
class Answer:
    blocks: list = field(default_factory=list)
    opening: list = field(default_factory=list)
    """Gates and hang-ups before the first word."""
    finish: str = "stop"
    usage: Usage | None = None

    @classmethod
    def of(cls, events):
        answer = cls()
        for event in events:
            if is_pause(event):
                (answer.blocks[-1].pieces if answer.blocks else answer.opening).append(event)
            elif isinstance(event, dict) and event["choices"]:
                answer._add(event["choices"][0]["delta"])
                answer.finish = event["choices"][0]["finish_reason"] or answer.finish
        return answer

    def _add(self, delta):
        for key, kind in (("reasoning_content", "thought"), ("content", "text")):
            if delta.get(key):
                if not self.blocks or self.blocks[-1].kind != kind:
                    self.blocks.append(Block(kind))
                self.blocks[-1].pieces.append(delta[key])
        for call in delta.get("tool_calls", []):
            if "id" in call:
                # An id that the test did not choose gives way to one in the provider's style.
                chosen = None if re.fullmatch(r"call_[0-9a-f]{16}", call["id"]) else call["id"]
                self.blocks.append(Block("call", name=call["function"]["name"], id=chosen))
            else:
                self.blocks[-1].pieces.append(call["function"]["arguments"])

    def all(self, kind):
        return [block for block in self.blocks if block.kind == kind]

    def text(self, kind):
        return "".join(block.text for block in self.all(kind))

    @property
    def pauses(self):
        return [*self.opening, *(piece for block in self.blocks for piece in block.pieces if is_pause(piece))]

    @property
    def tokens(self):
        return sum(len(block.text) for block in self.blocks) // 4

    def drop_thought(self):
        self.opening += [piece for block in self.all("thought") for piece in block.pieces if is_pause(piece)]
        self.blocks = [block for block in self.blocks if block.kind != "thought"]

    def cut(self, tokens):
        room, kept = tokens * 4, []
        for block in self.blocks:
            if room <= 0:
                break
            if len(block.text) > room:
                block.pieces = [block.text[:room]]
            room -= len(block.text)
            kept.append(block)
        self.blocks, self.finish = kept, "length"
