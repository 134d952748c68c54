"""Splits off the reasoning that a chat template leaves in a reply's text, as in `<think>` tags."""

import re
from dataclasses import dataclass

_NAMES = ("think", "thinking", "thought", "thoughts", "reasoning", "seed:think", "mm:think", "scratchpad")
_CLOSERS = {f"<{name}>": f"</{name}>" for name in _NAMES} | {
    "[think]": "[/think]",
    "◁think▷": "◁/think▷",
    "<|think|>": "<|/think|>",
    "<|begin_of_thought|>": "<|end_of_thought|>",
    "<|start_thinking|>": "<|end_thinking|>",
    "<|channel>thought": "<channel|>",
    "<|channel|>analysis<|message|>": "<|end|>",
}
"""The closing tag for each opening tag, in lower case."""
_WRAPPERS = {
    "<answer>": "</answer>",
    "<response>": "</response>",
    "<|begin_of_solution|>": "<|end_of_solution|>",
    "<|start_response|>": "<|end_response|>",
    "<|start|>assistant<|channel|>final<|message|>": "<|return|>",
    "<|channel|>final<|message|>": "<|return|>",
}
"""What some templates put around the reply that follows the reasoning."""
_LONE_CLOSERS = tuple(closer for closer in _CLOSERS.values() if closer != "<|end|>")
_LONGEST = max(map(len, [*_CLOSERS, *_WRAPPERS]))
_TAG_START = re.compile(r"[<\[◁]")
_ANY_OPENER = re.compile("|".join(map(re.escape, _CLOSERS)), re.IGNORECASE)
_ANY_LONE_CLOSER = re.compile("|".join(map(re.escape, _LONE_CLOSERS)), re.IGNORECASE)


@dataclass(slots=True)
class Split:
    reasoning: str = ""
    text: str = ""
    retracts: bool = False
    """All text from earlier pieces has turned out to be reasoning, and is in `reasoning`."""


class ThinkingTags:
    """A streaming parser. Reasoning counts only at the start: between tags, or up to a lone closer."""

    def __init__(self, *, expect_closer: bool = False) -> None:
        self.only_closed = False
        self.expect_closer = expect_closer
        """Hold text back until it is known not to be reasoning."""
        self._state = "start"
        self._held = ""
        self._closer = ""
        self._thought = False
        self._before: list[str] = []
        """The text so far, which a lone closing tag would make reasoning."""
        self._shown = 0
        """How many of those pieces have been given out as text."""

    def feed(self, piece: str) -> Split:
        if self._state == "text":
            return Split(text=piece)
        split, self._held = Split(), self._held + piece
        while getattr(self, f"_{self._state}")(split):
            pass
        return split

    def finish(self, *, cut_short: bool) -> Split:
        held, self._held = self._held, ""
        if self._state == "unsure":
            held = "".join([*self._before[self._shown :], held])
        thinking = self._state == "inside" or (self._state == "unsure" and cut_short and self.expect_closer)
        return Split(reasoning=held) if thinking else Split(text=held)

    def _start(self, split: Split) -> bool:
        rest = self._held.lstrip()
        head, tags = rest[:_LONGEST].lower(), _CLOSERS | _WRAPPERS if self._thought else _CLOSERS
        if opener := next((tag for tag in tags if head.startswith(tag)), None):
            self._held, self._closer = rest[len(opener) :], tags[opener]
            self._state = "inside" if opener in _CLOSERS else "wrapper"
        elif any(tag.startswith(head) for tag in tags):
            return False
        elif self._thought:
            self._state, self._held = "text", rest
        else:
            # JSON may quote any tag.
            self._state = "text" if head[0] == "{" else "unsure"
        return True

    def _inside(self, split: Split) -> bool:
        thought, closed = self._up_to_closer()
        split.reasoning += thought
        if closed:
            self._state, self._thought = "start", True
        return closed

    def _wrapper(self, split: Split) -> bool:
        self._held = self._held.lstrip()
        self._state = "wrapped" if self._held else "wrapper"
        return bool(self._held)

    def _wrapped(self, split: Split) -> bool:
        text, closed = self._up_to_closer()
        split.text += text
        if closed:
            self._state = "text"
        return closed

    def _text(self, split: Split) -> bool:
        split.text, self._held = split.text + self._held, ""
        return False

    def _unsure(self, split: Split) -> bool:
        held = self._held
        closer = _ANY_LONE_CLOSER.search(held)
        at = closer.start() if closer else _unfinished(held, _LONE_CLOSERS)
        self._before.append(held[:at])
        self._held = held[at:]
        if not closer:
            if not self.expect_closer:
                split.text += "".join(self._before[self._shown :])
                self._shown = len(self._before)
            return False
        if _quotes_tags(before := "".join(self._before)):
            self._state, self._held = "text", "".join([*self._before[self._shown :], self._held])
        else:
            split.reasoning, split.retracts = split.reasoning + before, True
            self._state, self._held = "start", held[closer.end() :]
            self.only_closed = self._thought = True
        return True

    def _up_to_closer(self) -> tuple[str, bool]:
        held = self._held
        if found := re.search(re.escape(self._closer), held, re.IGNORECASE):
            self._held = held[found.end() :]
            return held[: found.start()], True
        at = _unfinished(held, (self._closer,))
        self._held = held[at:]
        return held[:at], False


def _quotes_tags(before: str) -> bool:
    """Whether a closing tag after this text is being talked about: in code, in quotes or after its opener."""
    in_code = before.count("```") % 2 or before.rpartition("\n")[2].replace("```", "").count("`") % 2
    quoted = re.search(r"""(^|\s)["'“‘]\Z|\b(the|a|with|tag) \Z""", before[-8:])
    return bool(in_code or quoted or _ANY_OPENER.search(before))


def _unfinished(text: str, tags: tuple[str, ...]) -> int:
    """Where a tag may have begun at the end of the text; otherwise the text's length."""
    for begun in _TAG_START.finditer(text, max(0, len(text) - _LONGEST)):
        if any(tag.startswith(text[begun.start() :].lower()) for tag in tags):
            return begun.start()
    return len(text)
