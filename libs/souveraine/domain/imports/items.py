"""What an export is read into. An item is small enough for one short transaction, and is added whole."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Literal

from pydantic import BaseModel, Field, TypeAdapter

from souveraine.domain.text import clean, printable_line

Format = Literal["chatgpt", "claude", "openclaw", "hermes"]
FORMAT_NAMES = {"chatgpt": "ChatGPT", "claude": "Claude", "openclaw": "OpenClaw", "hermes": "Hermes"}

MAX_MESSAGE_BYTES = 2 << 20
BATCH_WEIGHT = 256_000
"""What one transaction takes: the characters of the texts, and `_ROW_WEIGHT` more for each message."""
_ROW_WEIGHT = 1000
_TITLE_CHARACTERS = 256
_UNDATED = 1.0
"""The start of 1970, so that what has no date at all overrules nothing that has one."""
_EXAMPLES = 10
_MOST_REASONS = 100


class Said(BaseModel):
    id: str
    role: Literal["user", "assistant"]
    text: str
    at: float


class Chat(BaseModel):
    """A conversation, or a stretch of a long one. Its ids are the other assistant's."""

    kind: Literal["chat"] = "chat"
    id: str
    title: str
    created_at: float
    changed_at: float
    archived: bool = False
    messages: list[Said]
    abandoned: list[str] = []
    """The messages on the branches that the person left."""
    first: bool = True

    @property
    def weight(self) -> int:
        return sum(len(said.text) + _ROW_WEIGHT for said in self.messages) + 20 * len(self.abandoned)


class Writing(BaseModel):
    """A text for the memory."""

    kind: Literal["block", "note", "skill"]
    name: str
    """What the export calls it."""
    path: str
    text: str
    companions: dict[str, str] = {}
    """A skill's other files, by their paths in the memory."""
    written_at: float | None = None
    """Set if the export repeats the text in many versions. Only the newest is imported."""


class Skip(BaseModel):
    kind: Literal["skip"] = "skip"
    reason: str
    example: str = ""
    count: int = 1


Item = Chat | Writing
ITEM: TypeAdapter[Item] = TypeAdapter(Annotated[Item, Field(discriminator="kind")])


class Counts(BaseModel):
    conversations: int = 0
    messages: int = 0
    files: int = 0


class Skipped(BaseModel):
    reason: str
    count: int = 0
    examples: list[str] = []


class Report(BaseModel):
    added: Counts = Counts()
    known: Counts = Counts()
    """What an earlier import had brought."""
    skipped: list[Skipped] = []
    notes: list[str] = []

    def skip(self, skip: Skip) -> None:
        reason = skip.reason if len(self.skipped) < _MOST_REASONS else "other reasons"
        if not (entry := next((e for e in self.skipped if e.reason in (skip.reason, reason)), None)):
            self.skipped.append(entry := Skipped(reason=reason))
        entry.count += skip.count
        example = printable_line(skip.example, _TITLE_CHARACTERS)
        if example and example not in entry.examples and len(entry.examples) < _EXAMPLES:
            entry.examples.append(example)


def chat_items(
    chat_id: str,
    title: str,
    messages: Sequence[Said],
    *,
    created_at: float | None,
    changed_at: float | None,
    abandoned: Sequence[str] = (),
    archived: bool = False,
) -> Iterator[Chat | Skip]:
    """Splits a conversation into items. A message whose time is 0 gets that of the one before it."""
    title = printable_line(title, _TITLE_CHARACTERS)
    kept = [said for said in messages if len(said.text.encode()) <= MAX_MESSAGE_BYTES]
    if too_long := len(messages) - len(kept):
        yield Skip(reason=f"messages of over {MAX_MESSAGE_BYTES >> 20} MiB", example=title, count=too_long)
    if not kept:
        yield Skip(reason="conversations without text", example=title)
        return
    moment = began = created_at or next((said.at for said in kept if said.at), changed_at) or _UNDATED
    for said in kept:
        said.at = moment = said.at or moment
    chat = Chat(
        id=clean(chat_id),
        title=title,
        created_at=began,
        changed_at=max(changed_at or 0, *(said.at for said in kept)),
        archived=archived,
        messages=[],
        abandoned=list(abandoned),
    )
    weight = 0
    for said in kept:
        if weight >= BATCH_WEIGHT:
            yield chat
            chat, weight = chat.model_copy(update={"messages": [], "abandoned": [], "first": False}), 0
        chat.messages.append(said)
        weight += len(said.text) + _ROW_WEIGHT
    yield chat
