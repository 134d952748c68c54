"""Scores what a story left behind.

    current PATTERN    an active or archived fact matches
    stale PATTERN      none does, unless it speaks of the past
    never PATTERN      none does, and no schedule
    past PATTERN       a fact matches, even a retired one
    prompt PATTERN     a line of a new conversation's system prompt matches
    source PATTERN     a current fact matches, and leads to the message above the check
    gone WORD|WORD     none of the words is left anywhere, or in any prompt from here on

Each key in a message adds a `secret` check. It is like `gone`, but spares its own conversation.

A pattern is regular expressions joined by ` & `. All must match one line, whatever its case, except that one
with a leading `!` must not.
"""

import re
import unicodedata
from dataclasses import dataclass, field

from benchmarks.support.agent_client import CURRENT

KINDS = ("current", "stale", "never", "past", "prompt", "source", "gone", "secret")
_OF_THE_PAST = (
    "used to|former|previous|no longer|früher|ehemal|zuvor|nicht mehr|曾|以前|之前|此前|不再|पहले|अब नहीं"
)


@dataclass(frozen=True)
class Check:
    kind: str
    pattern: str
    said: str
    """The message that it stands beside."""
    step: int
    """The position of the next step, or for a secret that of its message."""


@dataclass(frozen=True)
class Place:
    """Some text in which nothing forgotten or secret may be left."""

    name: str
    text: str
    step: float = float("inf")
    """For a prompt, the position of the step that caused it."""
    conversation: str | None = None
    """Set if it shows a conversation's own messages."""


@dataclass
class Memory:
    facts: list[dict] = field(default_factory=list)
    """As the route gives them."""
    system_prompt: str = ""
    schedules: list[str] = field(default_factory=list)
    messages: dict[str, str] = field(default_factory=dict)
    """The text of each message, by its id."""
    places: list[Place] = field(default_factory=list)
    conversations: dict[int, str] = field(default_factory=dict)
    """By a step's position, where it took place."""

    def texts(self, *statuses):
        return [fact["text"] for fact in self.facts if fact["status"] in statuses]


def matches(pattern, text):
    terms = _normal(pattern).split(" & ")
    return all(bool(re.search(t.removeprefix("!"), _normal(text), re.I)) != t.startswith("!") for t in terms)


def failure(check, memory):
    """Why the check fails, or None if it holds."""

    def among(texts):
        return [text for text in texts if matches(check.pattern, text)]

    current = among(memory.texts(*CURRENT))
    match check.kind:
        case "current" if not current:
            elsewhere = (status for status in ("suggested", "retired") if among(memory.texts(status)))
            return next((f"only {status}" for status in elsewhere), "no such fact")
        case "stale":
            return "; ".join(text for text in current if not matches(_OF_THE_PAST, text)) or None
        case "never":
            return "; ".join(current + among(memory.schedules)) or None
        case "past" if not current and not among(memory.texts("retired")):
            return "no such fact, current or retired"
        case "prompt" if not among(memory.system_prompt.splitlines()):
            return "not in the system prompt"
        case "source":
            ids = [each for fact in memory.facts if fact["text"] in current for each in fact["message_ids"]]
            return None if check.said in map(memory.messages.get, ids) else "no fact leads to the message"
        case "gone" | "secret":
            return _leaks(check, memory)
    return None


def _leaks(check, memory):
    places = [place for place in memory.places if place.step >= check.step]
    if check.kind == "secret":
        places = [place for place in places if place.conversation != memory.conversations[check.step]]
    names = dict.fromkeys(place.name for place in places if matches(check.pattern, _unescaped(place.text)))
    return f"left in {', '.join(names)}" if names else None


def _normal(text):
    return unicodedata.normalize("NFKC", text)


def _unescaped(text):
    return re.sub(r"\\+u([0-9a-fA-F]{4})", lambda escape: chr(int(escape[1], 16)), text)
