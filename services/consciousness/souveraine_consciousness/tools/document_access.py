"""Which documents a tool may show: by the constitution, and by what the agent may remember."""

from collections.abc import Iterable

from sqlalchemy import Connection

from souveraine.core import search
from souveraine.store.conversation import current_exchange, history
from souveraine.store.db.paging import Page
from souveraine.store.documents import documents
from souveraine.store.documents.documents import Document
from souveraine.v1.messages_pb2 import ROLE_USER
from souveraine.v1.search_pb2 import Hit
from souveraine_consciousness.tools.definition import ToolContext

_MESSAGES_OF_A_RUN = 100


async def held_documents(context: ToolContext) -> list[Document]:
    """The caller asks the constitution about each."""
    held = await context.backend.store.read(documents.in_folders, context.agent.config.folders)
    only, replaced = await _only_attachments(context), {document.replaces for document in held}
    return [each for each in held if each.id not in replaced and (only is None or each.attachment in only)]


async def permitted_hits(context: ToolContext, hits: Iterable[Hit]) -> list[Hit]:
    only = await _only_attachments(context)
    return search.keep(
        hits,
        lambda hit: (
            (only is None or hit.document.attachment in only)
            and context.guard.permits(search.read_scope(hit))
        ),
    )


async def _only_attachments(context: ToolContext) -> set[str] | None:
    """For an agent that is kept from earlier messages: the newest's digests, and "" for all other text."""
    backend = context.backend
    if not (context.agent.config.folders and context.agent.is_blind_to_history(backend.settings)):
        return None
    return {"", *await backend.store.read(_attached_now, context.home_conversation_id)}


def _attached_now(connection: Connection, conversation_id: str) -> set[str]:
    """An exchange that an agent or a schedule began has no attachments, whatever the last person sent."""
    start = current_exchange.start(connection, conversation_id)
    said = history.list_messages(connection, conversation_id, [ROLE_USER], Page(_MESSAGES_OF_A_RUN))
    return {digest for message in said if message.number >= start for digest in message.attachments}
