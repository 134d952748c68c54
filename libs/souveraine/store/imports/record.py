"""What imports have brought to an agent, and what they must not bring back, as it moves with the agent."""

from typing import Annotated

from pydantic import BaseModel, Field, FiniteFloat
from sqlalchemy import Connection, insert, select

from souveraine.domain.imports.lineage import moved_id
from souveraine.store.conversation.forgotten_messages import forgotten_messages
from souveraine.store.imports import marks
from souveraine.store.imports.marks import TextMark, import_marks

MOST_MOVES = 20
"""To a new id. Each adds a hash to every id that an import derives."""

_Id = Annotated[str, Field(pattern=r"^[\w-]{1,100}$")]
_ChatKey = Annotated[str, Field(pattern=r"^conv-[0-9a-f-]{36}$")]
_Digest = Annotated[str, Field(pattern=r"^[0-9a-f]{32}$")]


class ImportRecord(BaseModel):
    """It lacks the order to learn, since nobody has agreed to the new server's prices."""

    earlier_ids: list[_Id] = Field(default=[], max_length=MOST_MOVES)
    chats: dict[_ChatKey, FiniteFloat] = {}
    texts: dict[_Digest, TextMark] = {}
    forgotten: set[tuple[_Digest, str]] = set()
    """Digests of forgotten messages, each with its message's id."""

    def moved(self, old_id: str, new_id: str) -> "ImportRecord":
        if not (self.chats or self.texts or self.forgotten):
            return ImportRecord()
        forgotten = {(digest, moved_id(new_id, message_id)) for digest, message_id in self.forgotten}
        return self.model_copy(update={"earlier_ids": [*self.earlier_ids, old_id], "forgotten": forgotten})


def read_record(connection: Connection, agent_id: str) -> ImportRecord:
    mark, gone = import_marks.c, forgotten_messages.c
    found = connection.execute(select(mark.key, mark.value).where(mark.agent_id == agent_id)).all()
    values = {key: value for key, value in found if key != marks.LEARNING}
    forgotten = connection.execute(select(gone.digest, gone.message_id).where(gone.agent_id == agent_id))
    return ImportRecord(
        earlier_ids=values.pop(marks.EARLIER_IDS, []),
        chats={key: value for key, value in values.items() if key.startswith("conv-")},
        texts={key: value for key, value in values.items() if not key.startswith("conv-")},
        forgotten={(digest, message_id) for digest, message_id in forgotten},
    )


def restore_record(connection: Connection, agent_id: str, record: ImportRecord) -> None:
    """For an agent that has none yet."""
    texts = {key: mark.model_dump() for key, mark in record.texts.items()}
    values = {marks.EARLIER_IDS: record.earlier_ids, **record.chats, **texts}
    own = {"agent_id": agent_id}
    connection.execute(insert(import_marks), [own | {"key": k, "value": v} for k, v in values.items()])
    if record.forgotten:
        rows = [own | {"digest": digest, "message_id": id_} for digest, id_ in record.forgotten]
        connection.execute(insert(forgotten_messages), rows)
