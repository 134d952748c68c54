"""Letta's AgentState, gathered from the store, memfs and bifrost."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from sqlalchemy import Connection

from souveraine.core.backend import Backend
from souveraine.core.block_labels import held_block_id, labelled_blocks
from souveraine.core.memory.read_batch import reading_together
from souveraine.domain.blocks import BLOCK_PATTERNS, MANDATE_LABEL, MANDATE_PATH, TREE_LABEL, label_groups
from souveraine.domain.identity import glyph
from souveraine.errors import Damaged, NotFound
from souveraine.settings.flags import Flags
from souveraine.store import turns
from souveraine.store.agent import agents, tools
from souveraine.store.agent.agents import Agent
from souveraine.store.conversation import conversations, history
from souveraine.store.conversation.conversations import Conversation
from souveraine.v1.bifrost_pb2 import Model
from souveraine.v1.memfs_pb2 import File
from souveraine_gateway.schemas.agents import SLEEPTIME_FLAGS
from souveraine_gateway.schemas.blocks import block_json, tree_file
from souveraine_gateway.schemas.common import Json, date
from souveraine_gateway.schemas.compaction import compaction_settings_json
from souveraine_gateway.schemas.folders import folder_json
from souveraine_gateway.schemas.messages import message_json
from souveraine_gateway.schemas.models import llm_config_json, model_settings_json
from souveraine_gateway.schemas.secrets import secrets_json
from souveraine_gateway.schemas.tool_rules import tool_rules_json
from souveraine_gateway.schemas.tools import tool_json
from souveraine_gateway.usecases.context import RequestContext
from souveraine_gateway.usecases.documents import file_blocks
from souveraine_gateway.usecases.folders import folders_of
from souveraine_gateway.usecases.identity_state import identity_fields
from souveraine_gateway.usecases.providers import describe_model

MAX_CONTEXT_IDS = 1000
_TREE_ENTRIES = 200


async def block_files(backend: Backend, agent: Agent) -> dict[str, File]:
    """The agent's blocks by label, in the order in which prompts hold them."""
    memory = backend.memory(agent)
    snapshot, listing, mandate = await asyncio.gather(
        memory.read(patterns=BLOCK_PATTERNS),
        memory.list_folder(recursive=True, limit=_TREE_ENTRIES),
        _mandate(backend, agent),
    )
    files = labelled_blocks(agent, snapshot.files)
    in_prompts = {label: files[label] for group in label_groups(files) for label in group}
    return in_prompts | mandate | {TREE_LABEL: tree_file(listing)}


async def agent_blocks(context: RequestContext, agent: Agent) -> list[Json]:
    files = await block_files(context.gateway, agent)
    return [block_json(held_block_id(agent, label), label, file) for label, file in files.items()]


def context_ids(connection: Connection, conversation: Conversation) -> list[str]:
    """The ids of the messages in the context.

    A reply whose calls wait comes last, since that is where clients look for it after a restart.
    """
    ids = history.context_ids(connection, conversation, MAX_CONTEXT_IDS)
    if waiting := turns.waiting_calls(connection, conversation):
        return [*(other for other in ids if other != waiting[0].id), waiting[0].id]
    return ids


async def agent_state(context: RequestContext, agent: Agent, *, with_blocks: bool = True) -> Json:
    model, stored = await asyncio.gather(
        describe_model(context, agent.config.model.handle), context.gateway.store.read(_stored_fields, agent)
    )
    return await _state(context, agent, model, stored, with_blocks=with_blocks)


async def listed_states(
    context: RequestContext, listed: Sequence[Agent], *, with_blocks: bool = True
) -> list[Json]:
    """The states of those that are not gone. They share their calls to the store, bifrost and memfs."""
    handles = {agent.config.model.handle for agent in listed}
    described = await asyncio.gather(*(describe_model(context, handle) for handle in handles))
    models = dict(zip(handles, described, strict=True))
    stored = await context.gateway.store.read(_stored_fields_by_id, listed)

    async def state_of(agent: Agent) -> Json | None:
        state = partial(_state, context, agent, models[agent.config.model.handle], stored[agent.id])
        try:
            return await state(with_blocks=with_blocks)
        except Damaged as error:
            problem = str(error)
        except NotFound as error:
            problem = f"{error}: run `souveraine doctor`"
        # A damaged memory is named instead of its blocks.
        with suppress(NotFound):
            await context.gateway.store.read(agents.get_agent, agent.id)
            return await state(with_blocks=False) | {"souveraine.problem": problem}
        return None

    with reading_together():
        states = await asyncio.gather(*(state_of(agent) for agent in listed if agent.id in stored))
    return [state for state in states if state]


async def _state(
    context: RequestContext, agent: Agent, model: Model, stored: Json, *, with_blocks: bool
) -> Json:
    config, settings = agent.config, context.settings
    blocks = await agent_blocks(context, agent) if with_blocks else []
    files = await file_blocks(context, agent) if with_blocks else []
    llm_config = llm_config_json(model, config.model)
    git = agent.git_flags(settings).model_dump(exclude={"remote_template"})
    state = {
        "id": agent.id,
        "name": agent.name,
        "description": agent.description,
        "system": config.instructions or "",
        "model": model.handle,
        "chosen_model": config.model.handle,
        "context_window_limit": config.model.context_window,
        "model_settings": model_settings_json(config.model),
        "llm_config": llm_config,
        "blocks": blocks,
        "memory_blocks": blocks,
        "memory": {
            "blocks": blocks,
            "file_blocks": files,
            "context_window": llm_config["context_window"],
            **git,
        },
        "sources": [folder_json(settings, folder) for folder in await folders_of(context, agent)],
        "max_files_open": config.max_files_open,
        "per_file_view_window_char_limit": config.file_view_characters,
        "secrets": secrets_json(agent),
        "timezone": config.timezone,
        "enable_sleeptime": any(getattr(agent.flags(settings), name) for name in SLEEPTIME_FLAGS),
        "created_by_id": agent.user_id,
        "compaction_settings": compaction_settings_json(config),
        "message_buffer_autoclear": config.autoclear,
        "response_format": config.model.response_format,
        "created_at": date(agent.created_at),
        "updated_at": date(agent.updated_at),
        "last_run_completion": date(agent.last_run_at),
        "last_stop_reason": agent.last_stop_reason,
        **stored,
        **config.client_data,
        "agent_type": config.client_data.get("agent_type") or "letta_v1_agent",
    }
    if "souveraine.n1" in settings.server.letta_compat.extensions:
        flags = agent.flags(settings).model_dump(include=set(Flags.model_fields))
        state |= {f"souveraine.{name}": value for name, value in flags.items()}
        state["_souveraine"] = flags | {"public_key": agent.public_key, "glyph": glyph(agent.public_key)}
    return state


async def _mandate(backend: Backend, agent: Agent) -> dict[str, File]:
    if not agent.flags(backend.settings).n1_enabled:
        return {}
    mandate = await backend.memory(agent).subconscious.file(MANDATE_PATH)
    return {MANDATE_LABEL: mandate} if mandate else {}


def _pending_approval(connection: Connection, agent_id: str) -> Json | None:
    """The newest request that waits for the client, in any conversation."""
    waiting = conversations.waiting_conversations(connection, agent_id)
    replies = [calls[0] for each in waiting if (calls := turns.waiting_calls(connection, each))]
    newest = max(replies, key=lambda reply: reply.number, default=None)
    return next(iter(message_json(newest, ["approval_request_message"])), None) if newest else None


def _stored_fields_by_id(connection: Connection, listed: Sequence[Agent]) -> dict[str, Json]:
    found = {}
    for agent in listed:
        with suppress(NotFound):
            found[agent.id] = _stored_fields(connection, agent)
    return found


def _stored_fields(connection: Connection, agent: Agent) -> Json:
    agent_id = agent.id
    attached = tools.attached_tools(connection, agent_id)
    default = conversations.get_conversation(connection, conversations.default_conversation_id(agent_id))
    return {
        "tags": agents.tags_of(connection, agent_id),
        **identity_fields(connection, agent_id),
        "pending_approval": _pending_approval(connection, agent_id),
        "tools": [tool_json(tool) for tool in attached],
        "tool_rules": tool_rules_json(agent, attached),
        "message_ids": context_ids(connection, default),
    }
