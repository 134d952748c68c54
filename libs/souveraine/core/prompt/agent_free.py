"""The instructions of a conversation that was started without an agent, which its description holds."""

from souveraine.store.agent.agents import Agent
from souveraine.store.conversation.conversations import Conversation
from souveraine.store.conversation.runs import RunRequest

HOLDER_TEMPLATE = "souveraine:queries"
"""The `template_id` of the hidden agent that has a user's conversations of this kind."""


def with_own_instructions(request: RunRequest, agent: Agent, conversation: Conversation) -> RunRequest:
    if request.instructions or agent.config.client_data.get("template_id") != HOLDER_TEMPLATE:
        return request
    return request.model_copy(update={"instructions": conversation.description})
