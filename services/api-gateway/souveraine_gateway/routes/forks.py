"""Letta's fork of a conversation."""

from sqlalchemy import Connection

from souveraine.errors import NotFound
from souveraine.store.conversation import forks, history
from souveraine.store.conversation.conversations import Conversation
from souveraine.v1.messages_pb2 import ROLE_TOOL
from souveraine_gateway.agent_state import context_ids
from souveraine_gateway.context import Visiting, new_router
from souveraine_gateway.routes.conversations import conversation_json
from souveraine_gateway.wire.common import Body, Json

router = new_router("conversations")


class ForkBody(Body):
    agent_id: str | None = None
    message_id: str | None = None
    hidden: bool | None = False


@router.post("/conversations/{conversation_id}/fork")
async def fork_conversation(
    visit: Visiting,
    conversation_id: str,
    agent_id: str | None = None,
    message_id: str | None = None,
    hidden: bool = False,
    body: ForkBody | None = None,
) -> Json:
    body, store = body or ForkBody(), visit.gateway.store
    _, source = await visit.conversation(conversation_id, agent_id or body.agent_id)
    last = message_id or body.message_id
    through = await store.read(_end_of_step, source, last) if last else None
    made = await store.write(forks.fork, source, through, hidden=hidden or bool(body.hidden))
    return conversation_json(made, await store.read(context_ids, made))


def _end_of_step(connection: Connection, source: Conversation, message_id: str) -> int:
    """A reply's calls are not parted from their results."""
    message = history.find_message(connection, message_id)
    if message is None or message.conversation_id != source.id:
        raise NotFound(f"Message {message_id} not found in this conversation")
    later = history.between(connection, source.id, message.number) if message.tool_calls else []
    results = (m.number for m in later if m.role == ROLE_TOOL and m.step_id == message.step_id)
    return max(results, default=message.number)
