"""Fits a context into a model's window, without a model. Pure; the stored messages are not changed."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from souveraine.domain.messages import exchange_starts, has_images, text_of, tokens_of
from souveraine.domain.text import clip, estimate_tokens
from souveraine.v1.messages_pb2 import (
    ROLE_SUMMARY,
    ROLE_SYSTEM,
    ROLE_USER,
    Message,
)
from souveraine_consciousness.common.llm.steps import Step, steps_of
from souveraine_consciousness.turn.step.tool_images import without_old_tool_images

_SMALLEST_CLIP = 48
_REFUSED_IMAGE = "[an image that you cannot see: the provider refused it]"
_CLIPPED_ARGUMENTS = '{"note": "too long to show"}'


@dataclass(slots=True)
class _SizedStep:
    first: Message
    messages: Step
    tokens: int


@dataclass(frozen=True)
class Fitted:
    messages: list[Message]
    tokens: int


def visible_text(messages: Iterable[Message]) -> str:
    """What a model can read of fitted messages, with their notes."""
    return "\n".join(f"{message.aside}\n{_shown_text(message)}" for message in messages)


def fit(messages: Sequence[Message], budget: int) -> Fitted:
    """The summary and the current exchange, clipped if they must be, and the newest others that fit."""
    steps = [_sized(step) for step in steps_of(without_old_tool_images(messages))]
    if _cost(steps) > budget:
        summary = [_clipped(step, budget // 4) for step in steps if step.first.role == ROLE_SUMMARY]
        steps = [step for step in steps if step.first.role != ROLE_SUMMARY]
        start = max(exchange_starts([step.first for step in steps]), default=0)
        current = _squeezed(steps[start:], budget - _cost(summary))
        earlier = [_clipped(step, budget // 4) for step in steps[:start]]
        steps = [*summary, *_newest(earlier, budget - _cost(summary) - _cost(current)), *current]
    return Fitted([message for step in steps for message in step.messages], _cost(steps))


def render_message(message: Message, shown: Message) -> None:
    """Fills `shown` with what the model is to see. It is already part of a request, which spares a copy.

    The server's own words go in a marked note, in a user's turn: templates allow one system message.
    """
    if (role := message.role) in (ROLE_SYSTEM, ROLE_SUMMARY):
        heading = "Earlier in this conversation:\n" if role == ROLE_SUMMARY else ""
        heading += message.aside and f"{message.aside}\n"
        shown.role, shown.content.add().text = ROLE_USER, _note(heading + _shown_text(message))
        return
    if aside := message.aside:
        shown.content.add().text = _note(aside)
    shown.MergeFrom(message)
    if aside:
        shown.aside = ""
    if message.HasField("shortened"):
        del shown.content[bool(aside) :]
        shown.content.add(text=message.shortened)
        shown.content.extend(part for part in message.content if part.HasField("image_url"))
        shown.ClearField("shortened")
    if message.images_left_out:
        for part in shown.content:
            if part.image_url:
                part.text = _REFUSED_IMAGE


def _note(text: str) -> str:
    return f"<context>{text}</context>"


def _shown_text(message: Message) -> str:
    return message.shortened if message.HasField("shortened") else text_of(message.content)


def _sized(step: Step) -> _SizedStep:
    return _SizedStep(step[0], step, sum(map(tokens_of, step)))


def _cost(steps: Iterable[_SizedStep]) -> int:
    return sum(step.tokens for step in steps)


def _newest(steps: Sequence[_SizedStep], budget: int) -> Sequence[_SizedStep]:
    """The newest steps that fit. They start with an exchange, and with the same one for as long as possible.

    A start that moved with every turn would empty the provider's prompt cache each time. So of the starts
    that fill three quarters of the budget or more, the one with the greatest id wins.
    """
    starts, total = [], 0
    for index in reversed(range(len(steps))):
        total += steps[index].tokens
        if total > budget:
            break
        if steps[index].first.role in (ROLE_USER, ROLE_SYSTEM):
            starts.append((index, total))
    else:
        return steps
    if not starts:
        return []
    full_enough = [index for index, cost in starts if cost >= budget * 3 // 4] or [starts[-1][0]]
    return steps[max(full_enough, key=lambda index: steps[index].first.id) :]


def _squeezed(steps: list[_SizedStep], budget: int) -> list[_SizedStep]:
    """Clips the largest messages first. If that is not enough, the steps after the first go, oldest first."""
    cap = budget
    while cap > _SMALLEST_CLIP:
        clipped = [_clipped(step, cap) for step in steps]
        if _cost(clipped) <= budget:
            return clipped
        cap = cap * 7 // 8
    clipped = [_clipped(step, _SMALLEST_CLIP) for step in steps]
    while len(clipped) > 1 and _cost(clipped) > budget:
        del clipped[1]
    return clipped


def _clipped(step: _SizedStep, cap: int) -> _SizedStep:
    if step.tokens <= cap:
        return step
    return _sized([m if tokens_of(m) <= cap else _clipped_message(m, cap) for m in step.messages])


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
    text, short.shortened = _shown_text(message), ""
    if tokens_of(short) > cap * 3 // 4 and has_images(short):
        del short.content[:]
        text += "\n[images left out]"
    short.shortened = clip(text, max(0, cap - tokens_of(short)))
    return short
