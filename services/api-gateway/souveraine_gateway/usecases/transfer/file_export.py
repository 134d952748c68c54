"""Exports an agent as a Letta agent file. Each field is named here, so no secret or endpoint can slip in."""

import json
import time
from collections.abc import Sequence

from sqlalchemy import Connection

from souveraine.core.backend import Backend
from souveraine.core.block_labels import ORIGINAL_LABEL
from souveraine.domain.blocks import TREE_LABEL
from souveraine.store.admin import imports
from souveraine.store.agent import agents, tools
from souveraine.store.agent.agents import Agent
from souveraine.store.agent.tools import ToolRecord
from souveraine.store.conversation import history
from souveraine.store.conversation.conversations import Conversation
from souveraine.v1.bifrost_pb2 import ModelChoice
from souveraine.v1.memfs_pb2 import File
from souveraine.v1.messages_pb2 import ROLE_APPROVAL, ROLE_TOOL, Message
from souveraine_gateway.schemas.agent_file import EXPORTER, ToolDefinition
from souveraine_gateway.schemas.agents import GROUPINGS
from souveraine_gateway.schemas.blocks import block_json
from souveraine_gateway.schemas.common import Json, date
from souveraine_gateway.schemas.compaction import compaction_settings_json
from souveraine_gateway.schemas.messages import function_calls_json, part_json, role_name
from souveraine_gateway.schemas.models import llm_config_json
from souveraine_gateway.schemas.tool_rules import tool_rules_json
from souveraine_gateway.schemas.tools import tool_json
from souveraine_gateway.usecases.agent_state import block_files
from souveraine_gateway.usecases.context import RequestContext
from souveraine_gateway.usecases.transfer.export_extras import PORTABLE_TOOLS, file_extras


async def export_agent_file(context: RequestContext, agent: Agent, conversation: Conversation | None) -> Json:
    """The agent file, with the messages of `conversation` if one is given."""
    backend, options = context.gateway, agent.config.model
    model = await backend.peers.bifrost.Describe(ModelChoice(handle=options.handle or ""))
    entry, blocks, held = await definitions(backend, agent)
    entry |= {
        "id": "agent-0",
        "llm_config": {k: v for k, v in llm_config_json(model, options).items() if v is not None},
        "include_base_tools": False,
        "block_ids": [block["id"] for block in blocks],
        "tool_ids": [tool["id"] for tool in held],
        "souveraine": await file_extras(context, agent, conversation),
        **await backend.store.read(_history, agent, conversation),
    }
    return {
        "agents": [entry],
        "blocks": blocks,
        "tools": held,
        **{kind: [] for kind in ("groups", "files", "sources", "mcp_servers")},
        "metadata": {"exported_by": EXPORTER},
        "created_at": date(time.time()),
    }


async def definitions(backend: Backend, agent: Agent) -> tuple[Json, list[Json], list[Json]]:
    """The agent's settings, blocks and tools."""
    config, files = agent.config, await block_files(backend, agent)
    blocks = [
        _block(f"block-{number}", label, files[label]) | {"shared_id": config.shared_blocks.get(label)}
        for number, label in enumerate(label for label in files if label != TREE_LABEL)
    ]
    held = [t for t in await backend.store.read(tools.attached_tools, agent.id) if t.kind in PORTABLE_TOOLS]
    settings = {
        "name": agent.name,
        "description": agent.description,
        "system": config.instructions,
        "agent_type": config.client_data.get("agent_type") or "letta_v1_agent",
        "metadata": config.client_data.get("metadata"),
        **{name: config.client_data.get(name) for name in ("hidden", *sorted(GROUPINGS))},
        "timezone": config.timezone,
        "tags": await backend.store.read(agents.tags_of, agent.id),
        "tool_rules": tool_rules_json(agent, held),
        "message_buffer_autoclear": config.autoclear,
        "compaction_settings": compaction_settings_json(config),
        "_souveraine": config.switches,
    }
    return settings, blocks, [_tool(tool) | {"id": f"tool-{number}"} for number, tool in enumerate(held)]


def _block(block_id: str, label: str, file: File) -> Json:
    # A file in a protected folder is protected there too, without a mark of its own.
    block = block_json(block_id, label, file) | {"read_only": file.frontmatter.read_only}
    fields = json.loads(file.frontmatter.other or "{}")
    carried = {"metadata": block["metadata"], ORIGINAL_LABEL: block["label"]}
    if rest := {key: value for key, value in fields.items() if value != carried.get(key)}:
        block["fields"] = rest
    return block if block["label"] == label else block | {"stored_label": label}


def _tool(tool: ToolRecord) -> Json:
    definition = {
        name: value for name, value in tool.definition.items() if name in ToolDefinition.model_fields
    }
    # Approval travels as the agent's rule, so that it does not become the tool's default for everyone.
    return tool_json(tool) | definition | {"default_requires_approval": False}


def _history(connection: Connection, agent: Agent, conversation: Conversation | None) -> Json:
    stored: Sequence[Message] = history.between(connection, conversation.id, 0) if conversation else []
    in_context = imports.ids_in_context(connection, conversation) if conversation else set()
    exported = [m for m in stored if m.role != ROLE_APPROVAL and not history.is_broken_reply(m)]
    # Letta takes the first message for the system prompt.
    prompt = {
        "role": "system",
        "content": agent.config.instructions or "",
        "created_at": date(agent.created_at),
    }
    entries = [prompt, *map(_message, exported)]
    marked = [0, *(number for number, message in enumerate(exported, 1) if message.id in in_context)]
    return {
        "messages": [
            entry | {"id": f"message-{n}", "agent_id": "agent-0"} for n, entry in enumerate(entries)
        ],
        "in_context_message_ids": [f"message-{number}" for number in marked],
    }


def _message(message: Message) -> Json:
    reasoning = [{"type": "reasoning", "is_native": True, "reasoning": message.reasoning}]
    entry: Json = {
        "role": role_name(message),
        "content": [*(reasoning if message.reasoning else []), *map(part_json, message.content)],
        "name": message.name or None,
        "sender_id": message.sender_id or None,
        "model": message.model or None,
        "created_at": date(message.created_at),
    }
    if message.tool_calls:
        entry["tool_calls"] = function_calls_json(message)
    if message.role == ROLE_TOOL:
        entry["tool_call_id"] = message.tool_call_id
        status = "error" if message.failed else "success"
        entry["tool_returns"] = [{"tool_call_id": message.tool_call_id, "status": status}]
    return entry
