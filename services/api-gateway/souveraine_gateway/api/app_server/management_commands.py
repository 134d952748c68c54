"""Commands for agents, conversations and models. Their bodies and answers are those of the routes."""

from dataclasses import replace

from souveraine.errors import Invalid
from souveraine_gateway.api.app_server.client import AGENT, CONVERSATION, Client, Handler, Reply
from souveraine_gateway.http.key_limits import require_route
from souveraine_gateway.schemas import app_server as wire
from souveraine_gateway.schemas.agents import AgentUpdate
from souveraine_gateway.schemas.common import Json
from souveraine_gateway.schemas.conversations import ConversationUpdate, conversation_json
from souveraine_gateway.schemas.models import model_settings_json
from souveraine_gateway.usecases import agents, conversations, history, providers
from souveraine_gateway.usecases.agent_state import agent_state

_EFFORTS = ("none", "low", "medium", "high")
_BEFORE_EFFORT = "#"


async def list_agents(client: Client, command: wire.AgentList, reply: Reply) -> None:
    query = command.query
    found = await agents.list_agents(
        client.context, query.wanted(), query.sort_key(), query.page(), with_blocks=not query.slim
    )
    await reply({"agents": found})


async def retrieve_agent(client: Client, command: wire.AgentCommand, reply: Reply) -> None:
    await reply({"agent": await agent_state(client.context, await client.context.agent(command.agent_id))})


async def create_agent(client: Client, command: wire.AgentCreation, reply: Reply) -> None:
    agent = await agents.create_agent(client.context, command.agent())
    await reply({"agent": await agent_state(client.context, agent)})


async def update_agent(client: Client, command: wire.AgentChange, reply: Reply) -> None:
    agent = await agents.update_agent(
        client.context, await client.context.agent(command.agent_id), command.body
    )
    await reply({"agent": await agent_state(client.context, agent)})


async def delete_agent(client: Client, command: wire.AgentCommand, reply: Reply) -> None:
    await agents.delete_agent(client.context, await client.context.agent(command.agent_id))
    await reply({})


async def list_conversations(client: Client, command: wire.ConversationList, reply: Reply) -> None:
    query = command.query
    found = await conversations.list_conversations(
        client.context, query.wanted(), query.sort_key(), query.page()
    )
    await reply({"conversations": [conversation_json(one) for one in found]})


async def create_conversation(client: Client, command: wire.ConversationCreate, reply: Reply) -> None:
    if not command.body.agent_id:
        raise Invalid("body.agent_id is required")
    made = await conversations.create_conversation(client.context, command.body.agent_id, command.body)
    await reply({"conversation": conversation_json(made)})


async def retrieve_conversation(client: Client, command: wire.ConversationCommand, reply: Reply) -> None:
    _, conversation = await client.context.conversation(_conversation_id(client, command))
    in_context = await conversations.message_ids_in_context(client.context, conversation)
    await reply({"conversation": conversation_json(conversation, in_context)})


async def update_conversation(client: Client, command: wire.ConversationChange, reply: Reply) -> None:
    _, conversation = await client.context.conversation(_conversation_id(client, command))
    await conversations.update_conversation(client.context, conversation, command.body)
    await retrieve_conversation(client, command, reply)


async def fork_conversation(client: Client, command: wire.ConversationFork, reply: Reply) -> None:
    body = command.body
    _, source = await client.context.conversation(_conversation_id(client, command, body.agent_id))
    fork = await conversations.fork_conversation(
        client.context, source, body.message_id, hidden=bool(body.hidden)
    )
    await reply({"conversation": conversation_json(fork)})


async def list_messages(client: Client, command: wire.MessageList, reply: Reply) -> None:
    """`before` means older, whatever the order."""
    context, query = client.context, command.query
    _, conversation = await context.conversation(_conversation_id(client, command, query.agent_id))
    page = query.page()
    if page.descending:
        page = replace(page, after=page.before, before=page.after)
    messages = await history.list_messages(context, conversation, query, page)
    oldest, older = messages[-1 if page.descending else 0]["id"] if messages else None, []
    if oldest:
        beyond = replace(page, limit=1, after=oldest, before=None, descending=True, offset=0)
        older = await history.list_messages(context, conversation, query, beyond)
    await reply({"messages": messages, "next_before": oldest, "has_more": bool(older)})


def _conversation_id(client: Client, command: wire.ConversationCommand, agent_id: str | None = None) -> str:
    """A session names its agent's default conversation by that word alone."""
    if command.conversation_id != "default":
        return command.conversation_id
    followed = [one.agent.id for one in client.runtimes.values() if one.conversation.is_default]
    return agent_id or (followed[0] if len(followed) == 1 else "default")


async def list_models(client: Client, _: wire.Command, reply: Reply) -> None:
    """The SDK can choose an effort only if an entry has it."""
    models = await providers.list_models(client.context)
    plain: list[Json] = [
        {
            "id": model.handle,
            "handle": model.handle,
            "label": model.name,
            "description": f"From the provider {model.provider}",
            "supportsStructuredOutputs": True,
        }
        for model in models
    ]
    efforts = [
        entry
        | {
            "id": f"{entry['id']}{_BEFORE_EFFORT}{effort}",
            "label": f"{entry['label']} (reasoning: {effort})",
            "updateArgs": {"reasoning_effort": effort},
        }
        for entry in plain
        for effort in _EFFORTS
    ]
    await reply({"entries": plain + efforts, "available_handles": [model.handle for model in models]})


async def update_model(client: Client, command: wire.ModelChange, reply: Reply) -> None:
    context, chosen = client.context, command.payload
    name, _, effort = (chosen.model_id or "").partition(_BEFORE_EFFORT)
    if not (asked := chosen.model_handle or name):
        raise Invalid("give a model_id or a model_handle")
    handle = None if wire.is_default_model(asked) else asked
    changes: Json = {"model": handle}
    if effort or "reasoning_effort" in chosen.model_fields_set:
        changes["model_settings"] = {"reasoning_effort": chosen.reasoning_effort or effort or None}
    agent, conversation = await client.find(command.runtime)
    if handle:
        await providers.require_model(context, handle)
    if conversation.is_default:
        require_route(context.caller, f"PATCH {AGENT}", "change the agent's model")
        await agents.update_agent(context, agent, AgentUpdate.model_validate(changes))
    else:
        await conversations.update_conversation(
            context, conversation, ConversationUpdate.model_validate(changes)
        )
    agent, conversation = await client.find(command.runtime)
    options = agent.config.model.overridden_by(conversation.model_options)
    await reply(
        {
            "applied_to": "agent" if conversation.is_default else "conversation",
            "model_id": chosen.model_id or asked,
            "model_handle": (await providers.describe_model(context, options.handle)).handle,
            "model_settings": model_settings_json(options),
        }
    )


async def set_reflection(client: Client, command: wire.ReflectionChange, reply: Reply) -> None:
    settings = command.settings
    flags: Json = {"reflection_enabled": settings.trigger != "off"}
    if settings.trigger != "off" and settings.step_count is not None:
        flags["reflection_interval"] = settings.step_count
    agent, _ = await client.find(command.runtime)
    await agents.update_agent(client.context, agent, AgentUpdate.model_validate({"_souveraine": flags}))
    await show_reflection(client, command, reply)


async def show_reflection(client: Client, command: wire.RuntimeCommand, reply: Reply) -> None:
    agent, _ = await client.find(command.runtime)
    flags = agent.flags(client.context.settings)
    trigger = "step-count" if flags.reflection_enabled else "off"
    shown = {"agent_id": agent.id, "trigger": trigger, "step_count": flags.reflection_interval}
    await reply({"reflection_settings": shown, "scope": "both"})


HANDLERS = {
    "agent_list": Handler(wire.AgentList, list_agents, "GET /v1/agents"),
    "agent_retrieve": Handler(wire.AgentCommand, retrieve_agent, f"GET {AGENT}"),
    "agent_create": Handler(wire.AgentCreation, create_agent, "POST /v1/agents"),
    "agent_update": Handler(wire.AgentChange, update_agent, f"PATCH {AGENT}"),
    "agent_delete": Handler(wire.AgentCommand, delete_agent, f"DELETE {AGENT}"),
    "conversation_list": Handler(wire.ConversationList, list_conversations, "GET /v1/conversations"),
    "conversation_create": Handler(wire.ConversationCreate, create_conversation, "POST /v1/conversations"),
    "conversation_retrieve": Handler(wire.ConversationCommand, retrieve_conversation, f"GET {CONVERSATION}"),
    "conversation_update": Handler(wire.ConversationChange, update_conversation, f"PATCH {CONVERSATION}"),
    "conversation_fork": Handler(wire.ConversationFork, fork_conversation, f"POST {CONVERSATION}/fork"),
    "conversation_messages_list": Handler(wire.MessageList, list_messages, f"GET {CONVERSATION}/messages"),
    "list_models": Handler(wire.Command, list_models, "GET /v1/models"),
    "update_model": Handler(wire.ModelChange, update_model, f"PATCH {CONVERSATION}"),
    "get_reflection_settings": Handler(wire.RuntimeCommand, show_reflection, f"GET {AGENT}"),
    "set_reflection_settings": Handler(wire.ReflectionChange, set_reflection, f"PATCH {AGENT}"),
}
