"""`ContextCache`: spares a turn from parsing, counting and rendering the messages that the last one did."""

from collections.abc import Sequence

from souveraine.runtime.conversion_cache import ConversionCache
from souveraine.store import Store
from souveraine.store.conversation import history
from souveraine.store.conversation.runs import Run
from souveraine.v1.messages_pb2 import ROLE_ASSISTANT, Message
from souveraine_consciousness.turn.step.entries import Entry

MOST_BYTES = 64 << 20
_FEW_BYTES = 1 << 20
"""A context whose entries took less is read without the hop to a thread."""


class ContextCache:
    def __init__(self, store: Store, most_bytes: int = MOST_BYTES) -> None:
        self._store = store
        # An entry holds its text as stored, parsed, rendered and quoted.
        self._entries = ConversionCache[Entry](most_bytes, copies=4, overhead=1200)

    async def read(self, run: Run, tokens: int) -> tuple[list[Message], dict[int, Entry]]:
        """The messages of `history.recent_context`, and the entries of those that must not be changed."""
        is_small = 0 < self._entries.size_of(run.conversation_id) < _FEW_BYTES
        read = self._store.read_small if is_small else self._store.read
        bodies = await read(history.recent_bodies, run.conversation_id, tokens)
        newest = _parse_newest(bodies, run)
        entries = self._entries.converted(
            run.conversation_id,
            bodies[: len(bodies) - len(newest)],
            lambda body: Entry(Message.FromString(body)),
        )
        messages = [entry.message for entry in entries]
        return messages + newest, dict(zip(map(id, messages), entries, strict=True))

    def drop(self, conversation_id: str) -> None:
        """Call it before changing one of the conversation's messages that has an entry."""
        self._entries.drop(conversation_id)


def _parse_newest(bodies: Sequence[bytes], run: Run) -> list[Message]:
    """The messages that a turn may revise: the run's own, and the step before them."""
    newest = []
    for body in reversed(bodies):
        newest.append(message := Message.FromString(body))
        if message.role == ROLE_ASSISTANT and message.number < run.first_number:
            break
    return newest[::-1]
