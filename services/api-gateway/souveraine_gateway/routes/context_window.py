"""What a conversation's next prompt is made of, as Letta's context-window overview."""

import json

from souveraine.core.prompt import cloister
from souveraine.core.prompt.pressure import estimate_prompt
from souveraine.domain.messages import text_of, tokens_of
from souveraine.domain.text import estimate_tokens
from souveraine.errors import NotFound
from souveraine.store.agent.agents import Agent
from souveraine.store.conversation import history
from souveraine.v1.messages_pb2 import ROLE_APPROVAL, ROLE_SUMMARY, Message, Role, ToolSpec
from souveraine_gateway.context import Gateway, OwnedAgent, Visiting, new_router
from souveraine_gateway.wire.common import Json, date

router = new_router("agents")


@router.get("/agents/{agent_id}/context")
async def retrieve_context(visit: Visiting, agent: OwnedAgent, conversation_id: str = "default") -> Json:
    gateway = visit.gateway
    _, conversation = await visit.conversation(conversation_id, agent.id)
    if conversation.agent_id != agent.id:
        raise NotFound(f"Conversation {conversation_id} not found for agent {agent.id}")
    now = await estimate_prompt(gateway.store, gateway.prompt_builder, agent, conversation)
    context = await gateway.store.read(history.recent_context, conversation, now.budget.window)
    summary = next((message for message in context if message.role == ROLE_SUMMARY), None)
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
        "functions_definitions": [_function(tool) for tool in now.tools],
        "num_tokens_functions_definitions": now.budget.tools,
        "messages": [_message(m) for m in context if m.role not in (ROLE_SUMMARY, ROLE_APPROVAL)],
        "num_tokens_messages": now.size.tokens - summary_tokens,
    }


async def _count_archived(gateway: Gateway, agent: Agent) -> int:
    listing = await gateway.memory(agent).list_folder("archive", recursive=True)
    return sum(not entry.is_folder for entry in listing.entries)


def _function(tool: ToolSpec) -> Json:
    function = {"name": tool.name, "description": tool.description, "parameters": json.loads(tool.parameters)}
    return {"type": "function", "function": function}


def _message(message: Message) -> Json:
    text = message.shortened if message.HasField("shortened") else text_of(message.content)
    calls = [
        {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
        for call in message.tool_calls
    ]
    return {
        "id": message.id,
        "role": Role.Name(message.role).removeprefix("ROLE_").lower(),
        "content": [{"type": "text", "text": text}],
        "tool_calls": calls or None,
        "tool_call_id": message.tool_call_id or None,
        "created_at": date(message.created_at),
    }
