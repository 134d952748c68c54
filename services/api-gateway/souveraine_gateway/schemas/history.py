"""Queries that page through stored messages."""

from typing import Literal

from souveraine_gateway.schemas.common import Paging
from souveraine_gateway.schemas.inputs import AssistantMessageFields


class HistoryQuery(Paging):
    include_return_message_types: tuple[str, ...] = ()
    group_id: str | None = None
    """No message is in a group."""
    include_err: bool = False
    """Whether to show replies that their provider broke off, and messages that were withdrawn."""


class ConversationHistoryQuery(HistoryQuery):
    agent_id: str | None = None


class AllHistoryQuery(ConversationHistoryQuery):
    conversation_id: str | None = None


class AgentHistoryQuery(HistoryQuery, AssistantMessageFields):
    conversation_id: str = "default"


class RunHistoryQuery(HistoryQuery):
    order: Literal["asc", "desc"] = "asc"
