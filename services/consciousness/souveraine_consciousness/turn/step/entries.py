"""`Entry`: a message with all that building a prompt works out about it. Pure."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from operator import attrgetter

from souveraine.core.search import quotable
from souveraine.domain.messages import has_images, text_of, tokens_of
from souveraine.v1.bifrost_pb2 import ChatRequest
from souveraine.v1.messages_pb2 import (
    ROLE_APPROVAL,
    ROLE_SUMMARY,
    ROLE_SYSTEM,
    ROLE_TOOL,
    ROLE_USER,
    Message,
)

_REFUSED_IMAGE = "[an image that you cannot see: the provider refused it]"


class Entry:
    """Its message must not change while the entry is in use."""

    def __init__(self, message: Message) -> None:
        self.message = message
        self.id, self.role, self.number = message.id, message.role, message.number
        self.tokens = tokens_of(message)
        self.stands_alone = self.role not in (ROLE_TOOL, ROLE_APPROVAL) and not message.tool_calls
        self.is_tool_image = self.role == ROLE_TOOL and has_images(message)

    @cached_property
    def encoded(self) -> bytes:
        """A `ChatRequest` of this message alone. Such encodings can be joined into one request."""
        request = ChatRequest()
        render_message(self.message, request.messages.add())
        return request.SerializeToString()

    @property
    def text(self) -> str:
        """What a model can read of it, with its note."""
        return f"{self.message.aside}\n{shown_text(self.message)}"

    @cached_property
    def quoted(self) -> str:
        return quotable(self.text)

    @cached_property
    def hit_lines(self) -> str:
        """Those lines of its text that may be from `render_hits`, whose lines begin with a bracket."""
        return "\n".join(line for line in self.text.splitlines() if line.lstrip().startswith("["))


Known = Mapping[int, Entry]
"""Entries that were made before, by the `id()` of their messages, which they keep alive."""


def entries_of(messages: Sequence[Message], known: Known) -> list[Entry]:
    return [known.get(id(message)) or Entry(message) for message in messages]


def total_tokens(entries: Sequence[Entry]) -> int:
    return sum(map(attrgetter("tokens"), entries))


def shown_text(message: Message) -> str:
    return message.shortened if message.HasField("shortened") else text_of(message.content)


def render_message(message: Message, shown: Message) -> None:
    """Fills `shown` with what the model is to see. It is already part of a request, which spares a copy.

    The server's own words go in a marked note, in a user's turn: templates allow one system message.
    """
    if (role := message.role) in (ROLE_SYSTEM, ROLE_SUMMARY):
        heading = "Earlier in this conversation:\n" if role == ROLE_SUMMARY else ""
        heading += message.aside and f"{message.aside}\n"
        shown.role, shown.content.add().text = ROLE_USER, _note(heading + shown_text(message))
        return
    if aside := message.aside:
        shown.content.add().text = _note(aside)
    shown.MergeFrom(message)
    shown.ClearField("outline")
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
