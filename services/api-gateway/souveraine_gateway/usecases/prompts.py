"""What a conversation's next prompt would hold."""

from souveraine.core.prompt.pressure import estimate_prompt
from souveraine.core.prompt.sections import cloister
from souveraine.domain.messages import text_of, tokens_of
from souveraine.domain.text import estimate_tokens
from souveraine.store.agent.agents import Agent
from souveraine.store.conversation import history
from souveraine.store.conversation.conversations import Conversation
from souveraine.store.conversation.runs import RunRequest
from souveraine.v1.messages_pb2 import ROLE_APPROVAL, ROLE_SUMMARY
from souveraine_gateway.schemas.common import Json
from souveraine_gateway.schemas.context_window import function_json, prompt_message_json
from souveraine_gateway.usecases.context import Gateway, RequestContext


async def system_prompt(context: RequestContext, agent: Agent, conversation: Conversation) -> str:
    """The system prompt for a request with no tools or skills of the client's."""
    now = await estimate_prompt(
        context.gateway.store, context.gateway.prompt_builder, agent, conversation, RunRequest()
    )
    return now.system_prompt.system


async def context_overview(context: RequestContext, agent: Agent, conversation: Conversation) -> Json:
    """The parts of the next prompt, with the tokens that each takes."""
    gateway = context.gateway
    now = await estimate_prompt(gateway.store, gateway.prompt_builder, agent, conversation)
    in_context = await gateway.store.read(history.recent_context, conversation, now.budget.window)
    summary = next((message for message in in_context if message.role == ROLE_SUMMARY), None)
    sources = now.system_prompt.sources
    core = "\n\n".join(section.render(sources) for section in (cloister.IDENTITY, cloister.OTHER_BLOCKS))
    memory_map = cloister.MAP.render(sources)
    summary_tokens = 0 if summary is None else tokens_of(summary)
    return {
        "pressure": now.pressure,
        "context_window_size_max": now.budget.window,
        "context_window_size_current": now.tokens,
        "num_messages": now.size.messages,
        "num_recall_memory": await gateway.store.read(history.count_messages, conversation.id),
        "num_archival_memory": await _count_archived(gateway, agent),
        "system_prompt": now.system_prompt.system,
        "num_tokens_system": now.budget.system - estimate_tokens(core) - estimate_tokens(memory_map),
        "core_memory": core,
        "num_tokens_core_memory": estimate_tokens(core),
        "external_memory_summary": memory_map,
        "num_tokens_external_memory_summary": estimate_tokens(memory_map),
        "summary_memory": None if summary is None else text_of(summary.content),
        "num_tokens_summary_memory": summary_tokens,
        "functions_definitions": [function_json(tool) for tool in now.tools],
        "num_tokens_functions_definitions": now.budget.tools,
        "messages": [
            prompt_message_json(m) for m in in_context if m.role not in (ROLE_SUMMARY, ROLE_APPROVAL)
        ],
        "num_tokens_messages": now.size.tokens - summary_tokens,
    }


async def _count_archived(gateway: Gateway, agent: Agent) -> int:
    listing = await gateway.memory(agent).list_folder("archive", recursive=True)
    return sum(not entry.is_folder for entry in listing.entries)
