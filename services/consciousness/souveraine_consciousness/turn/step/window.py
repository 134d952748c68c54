"""Fits a context into a model's window, without a model. Pure; the stored messages are not changed."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from operator import attrgetter

from souveraine.domain.messages import exchange_starts, has_images, tokens_of
from souveraine.domain.text import clip, estimate_tokens
from souveraine.v1.messages_pb2 import ROLE_SUMMARY, ROLE_SYSTEM, ROLE_TOOL, ROLE_USER, Message
from souveraine_consciousness.common.llm.steps import steps_of
from souveraine_consciousness.turn.step.entries import Entry, Known, entries_of, shown_text, total_tokens
from souveraine_consciousness.turn.step.tool_images import without_old_tool_images

_SMALLEST_CLIP = 48
_CLIPPED_ARGUMENTS = '{"note": "too long to show"}'


@dataclass(frozen=True)
class Fitted:
    entries: list[Entry]
    tokens: int

    @property
    def messages(self) -> list[Message]:
        return [entry.message for entry in self.entries]

    @property
    def text(self) -> str:
        """What a model can read of the messages, with their notes."""
        return "\n".join(entry.text for entry in self.entries)


def fit(messages: Sequence[Message], budget: int, known: Known | None = None) -> Fitted:
    """The summary and the current exchange, clipped if they must be, and the newest others that fit."""
    entries = _in_steps(messages, known or {})
    if (tokens := total_tokens(entries)) <= budget:
        return Fitted(entries, tokens)
    summary = _clipped([entry for entry in entries if entry.role == ROLE_SUMMARY], budget // 4)
    if summary:
        entries = [entry for entry in entries if entry.role != ROLE_SUMMARY]
    start, room = _last_exchange_start(entries), budget - total_tokens(summary)
    current = _squeezed(entries[start:], room)
    earlier = _newest(_clipped(entries[:start], budget // 4), room - total_tokens(current))
    entries = [*summary, *earlier, *current]
    return Fitted(entries, total_tokens(entries))


def _in_steps(messages: Sequence[Message], known: Known) -> list[Entry]:
    """The entries in the order of `steps_of`, which need see only the calls and results."""
    entries = entries_of(messages, known)
    if not (linked := [entry for entry in entries if not entry.stands_alone]):
        return entries
    shown = [entry.message for entry in linked]
    if any(entry.is_tool_image for entry in linked):
        shown = without_old_tool_images(shown)
    steps = {id(step[0]): step for step in steps_of(shown)}
    ordered = []
    for entry in entries:
        if entry.stands_alone:
            ordered.append(entry)
        elif step := steps.get(id(entry.message)):
            ordered += entries_of(step, known)
    return ordered


def _last_exchange_start(entries: Sequence[Entry]) -> int:
    user = next((at for at in reversed(range(len(entries))) if entries[at].role == ROLE_USER), 0)
    firsts = [at for at in range(user, len(entries)) if entries[at].role != ROLE_TOOL]
    starts = exchange_starts([entries[at].message for at in firsts])
    return firsts[starts[-1]] if starts else 0


def _newest(entries: Sequence[Entry], budget: int) -> Sequence[Entry]:
    """The newest that fit. They start with an exchange, and with the same one for as long as possible.

    A start that moved with every turn would empty the provider's prompt cache each time. So of the starts
    that fill three quarters of the budget or more, the one with the greatest id wins.
    """
    backwards = entries[::-1]
    totals = list(accumulate(map(attrgetter("tokens"), backwards)))
    if (fitting := bisect_right(totals, budget)) == len(entries):
        return entries

    def starts(first: int) -> list[int]:
        return [at for at in range(first, fitting) if backwards[at].role in (ROLE_USER, ROLE_SYSTEM)]

    full_enough = starts(bisect_left(totals, budget * 3 // 4)) or starts(0)[-1:]
    return entries[-1 - max(full_enough, key=lambda at: backwards[at].id) :] if full_enough else []


def _squeezed(entries: list[Entry], budget: int) -> list[Entry]:
    """Clips the largest messages first. If that is not enough, the steps after the first go, oldest first."""
    cap = budget
    while cap > _SMALLEST_CLIP:
        clipped = _clipped(entries, cap)
        if total_tokens(clipped) <= budget:
            return clipped
        cap = cap * 7 // 8
    clipped = _clipped(entries, _SMALLEST_CLIP)
    later = [at for at, entry in enumerate(clipped) if entry.role != ROLE_TOOL][1:]
    first_step = clipped[: later[0]] if later else clipped
    room = budget - total_tokens(first_step)
    return first_step + next((clipped[at:] for at in later if total_tokens(clipped[at:]) <= room), [])


def _clipped(entries: Sequence[Entry], cap: int) -> list[Entry]:
    return [one if one.tokens <= cap else Entry(_clipped_message(one.message, cap)) for one in entries]


def _clipped_message(message: Message, cap: int) -> Message:
    """Clips what matters least first: reasoning, long arguments, the context note, images, then text."""
    short = Message()
    short.CopyFrom(message)
    short.reasoning, short.reasoning_details = clip(short.reasoning, cap // 4), ""
    short.ClearField("provider_state")
    short.ClearField("usage")
    short.aside = clip(short.aside, cap // 4)
    for call in short.tool_calls:
        if estimate_tokens(call.arguments) > cap // (2 * len(short.tool_calls)):
            call.arguments = _CLIPPED_ARGUMENTS
    text, short.shortened = shown_text(message), ""
    if tokens_of(short) > cap * 3 // 4 and has_images(short):
        del short.content[:]
        text += "\n[images left out]"
    short.shortened = clip(text, max(0, cap - tokens_of(short)))
    return short
