"""`ContextCache`: spares a turn from parsing, counting and rendering the messages that the last one did.

Each turn still reads the stored bytes of its whole context, and an entry is found only by those bytes. So
nothing is ever invalidated: whoever changed or removed a message, its old entry is not found again.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from cachetools import TTLCache

from souveraine.store import Store
from souveraine.store.conversation import history
from souveraine.store.conversation.runs import Run
from souveraine.v1.messages_pb2 import ROLE_ASSISTANT, Message
from souveraine_consciousness.turn.step.entries import Entry

MOST_BYTES = 64 << 20
_SECONDS = 900
_COPIES, _ENTRY_BYTES = 4, 1200
"""An entry holds its text as stored, parsed, rendered and quoted, and about this much besides."""
_FEW_BYTES = 1 << 20
"""A context whose entries took less is read without the hop to a thread."""


@dataclass(frozen=True)
class _Kept:
    entries: Mapping[bytes, Entry]
    size: int


class ContextCache:
    def __init__(self, store: Store, most_bytes: int = MOST_BYTES) -> None:
        self._store = store
        self._kept: TTLCache[str, _Kept] = TTLCache(most_bytes, _SECONDS, getsizeof=lambda kept: kept.size)

    async def read(self, run: Run, tokens: int) -> tuple[list[Message], dict[int, Entry]]:
        """The messages of `history.recent_context`, and the entries of those that must not be changed."""
        kept = self._kept.get(run.conversation_id)
        read = self._store.read_small if kept and kept.size < _FEW_BYTES else self._store.read
        bodies = await read(history.recent_bodies, run.conversation_id, tokens)
        newest = _parse_newest(bodies, run)
        settled, earlier = bodies[: len(bodies) - len(newest)], kept.entries if kept else {}
        entries = [earlier.get(body) or Entry(Message.FromString(body)) for body in settled]
        size = _COPIES * sum(map(len, settled)) + _ENTRY_BYTES * (len(settled) + 1)
        self.drop(run.conversation_id)
        if size <= self._kept.maxsize:
            self._kept[run.conversation_id] = _Kept(dict(zip(settled, entries, strict=True)), size)
        messages = [entry.message for entry in entries]
        return messages + newest, dict(zip(map(id, messages), entries, strict=True))

    def drop(self, conversation_id: str) -> None:
        """Call it before changing one of the conversation's messages that has an entry."""
        self._kept.pop(conversation_id, None)


def _parse_newest(bodies: Sequence[bytes], run: Run) -> list[Message]:
    """The messages that a turn may revise: the run's own, and the step before them."""
    newest = []
    for body in reversed(bodies):
        newest.append(message := Message.FromString(body))
        if message.role == ROLE_ASSISTANT and message.number < run.first_number:
            break
    return newest[::-1]
