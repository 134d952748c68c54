"""`Omission`: the parts to leave out of a prompt that the provider refuses for no known reason. Pure."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from souveraine.domain.messages import has_images
from souveraine.v1.messages_pb2 import ROLE_SUMMARY, Message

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
    """The ids of the messages whose images are left out. The next two are ids of messages too."""
    results: Ids = frozenset()
    context_notes: Ids = frozenset()
    memory: bool = False
    """Whether the system message is left out. This and `settings` last only for this turn."""
    settings: bool = False

    def __or__(self, other: "Omission") -> "Omission":
        joined = {name: value | getattr(other, name) for name, value in vars(self).items()}
        return replace(Omission(**joined), before=max(self.before, other.before))

    def applied(self, context: Iterable[Message]) -> list[Message]:
        """The context with this omission applied. The messages that change are copies."""
        return [self._thinned(message) for message in context if not self._drops(message)]

    def changes(self, message: Message) -> bool:
        return any(message.id in ids for ids in (self.images, self.results, self.context_notes))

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
        if stored.id in self.context_notes:
            message.aside = message.aside.partition("\n")[0]  # The time.
        return message

    def described(self, context: Sequence[Message]) -> str:
        kept = [message for message in context if not self._drops(message)]

        def named(ids: Ids, among: Sequence[Message] = kept) -> str:
            found = [message.id for message in among if message.id in ids]
            return ", ".join(found[:3]) + (f" and {len(found) - 3} more" if len(found) > 3 else "")

        parts = {
            f"the exchange in {named(self.messages, context)}": self.messages,
            f"the {sum(m.number < self.before for m in context)} oldest messages of the prompt": self.before,
            "the summary of the conversation": self.summary,
            f"the images in {named(self.images)}": named(self.images),
            f"the tool's result in {named(self.results)}": named(self.results),
            "the memories and thoughts that came with your message": self.context_notes,
            "for this turn, the agent's memory blocks (edit them, or this will recur)": self.memory,
            "for this turn, the agent's model settings (change them, or this will recur)": self.settings,
        }
        return "; ".join(text for text, holds in parts.items() if holds)


NOTHING = Omission()
