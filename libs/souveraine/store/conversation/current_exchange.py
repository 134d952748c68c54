"""The exchange that is under way, found by its messages, since forks and imports have no runs."""

from contextlib import closing

from sqlalchemy import Connection, bindparam, select

from souveraine.store.conversation import history
from souveraine.store.conversation.conversations import get_conversation, update_conversation
from souveraine.store.conversation.runs import Run
from souveraine.store.db.prepared import Prepared
from souveraine.store.db.schema import messages
from souveraine.v1.messages_pb2 import LEFT_OUT_NOTE, ROLE_APPROVAL, ROLE_SYSTEM, ROLE_USER, Message

_MOST_INPUTS = 10_000
_NEWEST_INPUTS = Prepared(
    select(messages.c.body)
    .where(messages.c.conversation_id == bindparam("conversation_id"))
    .where(messages.c.number < bindparam("before"))
    .where(
        (messages.c.role == ROLE_USER) | (messages.c.role == ROLE_SYSTEM) | (messages.c.role == ROLE_APPROVAL)
    )
    .order_by(messages.c.number.desc())
    .limit(bindparam("most"))
)


def before_output(connection: Connection, run: Run) -> list[Message]:
    """The run's exchange up to its own output, with the messages that have left the context."""
    return history.between(connection, run.conversation_id, _start(connection, run), run.first_output - 1)


def clear_earlier(connection: Connection, run: Run) -> None:
    """Takes all that came before the run's exchange out of the context. The history keeps it."""
    history.empty_context(connection, run.conversation_id, _start(connection, run))
    if get_conversation(connection, run.conversation_id).summary_message_id:
        update_conversation(connection, run.conversation_id, summary_message_id=None)


def _start(connection: Connection, run: Run) -> int:
    return start(connection, run.conversation_id, run.first_output)


def start(connection: Connection, conversation_id: str, before: int = 2**31 - 1) -> int:
    """The number of the first message of the newest request that answered no tool calls."""
    request: list[Message] = []
    span = {"conversation_id": conversation_id, "before": before, "most": _MOST_INPUTS}
    with closing(_NEWEST_INPUTS.stream(connection, span)) as rows:
        for (body,) in rows:
            if (message := Message.FromString(body)).left_out == LEFT_OUT_NOTE:
                continue
            if request and not (message.run_id and message.run_id == request[0].run_id):
                if all(each.role != ROLE_APPROVAL for each in request):
                    break
                request = []
            request.append(message)
    opens = request and all(each.role != ROLE_APPROVAL for each in request)
    return request[-1].number if opens else 0
