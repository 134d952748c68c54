"""Letta's conversations: the bodies that create, change and fork one, and its JSON."""

from typing import Annotated, Literal

from pydantic import Field

from souveraine.core.block_labels import isolated_block_id
from souveraine.settings.flags import Strategy
from souveraine.store.conversation.conversations import Conversation, ConversationFilter, ConversationOrder
from souveraine_gateway.schemas.common import Body, Json, Moment, Name, Paging, date
from souveraine_gateway.schemas.compaction import CompactionSettings
from souveraine_gateway.schemas.models import ModelFields, model_settings_json
from souveraine_gateway.schemas.runs import shown_conversation_id


class RecompileBody(Body):
    agent_id: str | None = None


class ConversationFields(ModelFields):
    summary: str | None = None
    description: str | None = None


class NewConversation(ConversationFields):
    isolated_block_labels: Annotated[list[Name], Field(max_length=256)] | None = None
    agent_id: str | None = None
    hidden: bool | None = False


class ConversationUpdate(ConversationFields):
    archived: bool | None = None
    last_message_at: Moment | None = None


class ConversationQuery(Paging):
    agent_id: str | None = None
    archive_status: Literal["unarchived", "archived", "all"] = "unarchived"
    summary_search: str | None = None
    order_by: Literal["created_at", "last_run_completion", "last_message_at"] = "created_at"

    def wanted(self) -> ConversationFilter:
        archived = {"unarchived": False, "archived": True, "all": None}[self.archive_status]
        return ConversationFilter(self.agent_id, archived, self.summary_search)

    def sort_key(self) -> ConversationOrder:
        return "created_at" if self.order_by == "created_at" else "last_message_at"


def conversation_json(conversation: Conversation, in_context: list[str] | None = None) -> Json:
    options = conversation.model_options
    return {
        "id": shown_conversation_id(conversation.agent_id, conversation.id),
        "agent_id": conversation.agent_id,
        "summary": conversation.title,
        "description": conversation.description,
        "in_context_message_ids": in_context or [],
        "isolated_block_ids": [
            isolated_block_id(conversation.agent_id, path) for path in conversation.isolated_blocks.values()
        ],
        "model": options.handle,
        "model_settings": settings if len(settings := model_settings_json(options)) > 1 else None,
        "context_window_limit": options.context_window,
        "archived": conversation.archived_at is not None,
        "archived_at": date(conversation.archived_at),
        "created_at": date(conversation.created_at),
        "updated_at": date(conversation.updated_at),
        "last_message_at": date(conversation.last_message_at),
    }


class ForkBody(Body):
    agent_id: str | None = None
    message_id: str | None = None
    hidden: bool | None = False


class CompactBody(Body):
    agent_id: str | None = None
    strategy: Strategy | None = None
    compaction_settings: CompactionSettings | None = None
