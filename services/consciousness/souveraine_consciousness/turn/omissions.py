"""What to leave out of a prompt that the provider refuses without a reason that we know. Pure."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from souveraine.messages import exchange_starts, has_images
from souveraine.v1.messages_pb2 import ROLE_ASSISTANT, ROLE_SUMMARY, ROLE_TOOL, Message

WITHHELD = "[This result is withheld: the provider refused it.]"

Ids = frozenset[str]


@dataclass(frozen=True)
class Omission:
    messages: Ids = frozenset()
    """Whole exchanges that are set aside."""
    before: int = 0
    """The number at which the conversation is cut."""
    summary: bool = False
    images: Ids = frozenset()
    """Like the next two, by the messages that hold them."""
    results: Ids = frozenset()
    asides: Ids = frozenset()
    memory: bool = False
    """The system message, for this turn alone."""

    def __or__(self, other: "Omission") -> "Omission":
        joined = {name: value | getattr(other, name) for name, value in vars(self).items()}
        return replace(Omission(**joined), before=max(self.before, other.before))

    def applied(self, context: Iterable[Message]) -> list[Message]:
        """The messages that change are copies."""
        return [self._thinned(message) for message in context if not self._drops(message)]

    def changes(self, message: Message) -> bool:
        return any(message.id in ids for ids in (self.images, self.results, self.asides))

    def _drops(self, message: Message) -> bool:
        if message.role == ROLE_SUMMARY:
            return self.summary
        return message.id in self.messages or message.number < self.before

    def _thinned(self, stored: Message) -> Message:
        if not self.changes(stored):
            return stored
        message = Message()
        message.CopyFrom(stored)
        message.images_left_out |= stored.id in self.images | self.results and has_images(stored)
        if stored.id in self.results:
            message.shortened = WITHHELD
        if stored.id in self.asides:
            message.aside = message.aside.partition("\n")[0]  # The time.
        return message

    def described(self, context: Sequence[Message]) -> str:
        kept = [message for message in context if not self._drops(message)]

        def named(ids: Ids, among: Sequence[Message] = kept) -> str:
            found = [message.id for message in among if message.id in ids]
            return ", ".join(found[:3]) + (f" and {len(found) - 3} more" if len(found) > 3 else "")

        parts = {
            f"the exchange in {named(self.messages, context)}": self.messages,
            "the older part of the conversation": self.before,
            "the summary of the conversation": self.summary,
            f"the images in {named(self.images)}": named(self.images),
            f"the tool's result in {named(self.results)}": named(self.results),
            "the memories and thoughts that came with your message": self.asides,
            "for this turn, the agent's memory blocks (edit them, or this will recur)": self.memory,
        }
        return "; ".join(text for text, holds in parts.items() if holds)


@dataclass(frozen=True)
class Suspects:
    """The ways to thin a prompt, each list in the order in which to try them."""

    likely: list[Omission]
    """These lose little, and mend what a conversation most often chokes on."""
    others: list[Omission]
    """The last leaves nothing but the newest message's text."""


def suspects_in(prompt: Sequence[Message]) -> Suspects:
    """Both lists are empty when the prompt holds nothing but the newest message's text."""
    said = [message for message in prompt if message.role != ROLE_SUMMARY]
    *earlier, current = _exchanges(said)
    answered = [*earlier]
    while answered and answered[-1][0].run_id and answered[-1][-1].role != ROLE_ASSISTANT:
        answered.pop()
    failed = Omission(messages=_ids(message for exchange in earlier[len(answered) :] for message in exchange))
    old_images = Omission(images=_with_images(message for exchange in earlier for message in exchange))
    new_images = Omission(images=_with_images(current))
    results = Omission(results=_ids(m for m in current if m.role == ROLE_TOOL and m.shortened != WITHHELD))
    asides = Omission(asides=_ids(message for message in current if "\n" in message.aside))
    previous = Omission(messages=_ids(answered[-1] if answered else ()))

    def newest(count: int) -> Omission:
        return Omission(before=[*answered[len(answered) - count :], current][0][0].number if answered else 0)

    half = newest(len(answered) // 2) if len(answered) > 1 else Omission()
    thinned = old_images | new_images | asides
    bare = thinned | results | newest(0) | Omission(summary=len(said) < len(prompt))
    steps = [half, new_images, asides, results, asides | previous, thinned | newest(len(answered) // 8), bare]
    likely = [one for one in dict.fromkeys([old_images, failed]) if one != Omission()]
    others = [failed | step for step in steps if step != Omission()]
    others = [one for one in dict.fromkeys(others) if one not in likely]
    least = replace(failed | bare, memory=True)
    # Memory goes last, and alone first, so that it does not take the conversation with it.
    others[-1:-1] = [failed | Omission(memory=True)] if others else []
    return Suspects(likely, [*others, least] if likely or others else [])


def _exchanges(messages: Sequence[Message]) -> list[Sequence[Message]]:
    """The messages of one request open one exchange."""
    opening = set(exchange_starts(messages))
    starts = [
        index
        for index in sorted(opening - {0})
        if not (index - 1 in opening and messages[index].run_id == messages[index - 1].run_id)
    ]
    return [messages[start:end] for start, end in pairwise([0, *starts, len(messages)])]


def _ids(messages: Iterable[Message]) -> Ids:
    return frozenset(message.id for message in messages)


def _with_images(messages: Iterable[Message]) -> Ids:
    return _ids(message for message in messages if has_images(message) and not message.images_left_out)
