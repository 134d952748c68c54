"""Writes a whole agent into a tar: its state, conversations, repositories, workspace and perhaps its key."""

import asyncio
import io
import json
import tarfile
import tempfile
from functools import partial
from pathlib import Path
from typing import IO

from google.protobuf.json_format import MessageToDict
from sqlalchemy import Connection

from souveraine.core.backend import Backend
from souveraine.domain import agent_export
from souveraine.domain.passes import JOURNAL
from souveraine.domain.text import clean
from souveraine.errors import Forbidden, TooLarge
from souveraine.runtime.workspaces import workspace_path
from souveraine.store.admin import imports
from souveraine.store.agent import identities, tasks
from souveraine.store.agent.agents import Agent
from souveraine.store.conversation import history
from souveraine.store.conversation.conversations import Conversation
from souveraine.store.imports import unlearned
from souveraine.store.imports.record import read_record
from souveraine_gateway.schemas.common import Json, date
from souveraine_gateway.schemas.identities import portable_identity_json
from souveraine_gateway.usecases.context import RequestContext
from souveraine_gateway.usecases.transfer.documents import export_documents
from souveraine_gateway.usecases.transfer.export_extras import common_extras, left_out_item
from souveraine_gateway.usecases.transfer.file_export import definitions
from souveraine_gateway.usecases.transfer.workspace_tar import write_workspace

FORMAT = 1
_JOURNAL_POLLS = 25


async def write_tar(context: RequestContext, agent: Agent, file: IO[bytes], *, with_key: bool) -> None:
    if with_key and not context.caller.operator:
        raise Forbidden("only an operator can export an agent's private key")
    backend = context.gateway
    memory = backend.memory(agent)
    with tarfile.open(fileobj=file, mode="w") as archive:
        conversations = await backend.store.read(imports.all_conversations, agent.id)
        for conversation in conversations:
            record = await backend.store.read(_conversation_json, conversation)
            await asyncio.to_thread(
                _add_json, archive, agent_export.conversation_file(conversation.id), record
            )
        unread = await asyncio.to_thread(_add_workspace, archive, workspace_path(backend.settings, agent.id))
        state = await _agent_json(context, agent)
        state["documents"] = await export_documents(context, agent, partial(_add, archive))
        state["conversations"] = [each.id for each in conversations]
        state["souveraine"]["left_out"] += left_out_item("workspace files that could not be read", unread)
        await asyncio.to_thread(_add_json, archive, agent_export.AGENT, state)
        if with_key:
            _add(archive, agent_export.KEY, io.BytesIO(await memory.export_key()))
        for name, repository in (
            (agent_export.MEMORY, memory),
            (agent_export.SUBCONSCIOUS, memory.subconscious),
        ):
            with tempfile.TemporaryFile() as bundle:
                async for piece in repository.export_bundle():
                    await asyncio.to_thread(bundle.write, piece)
                await asyncio.to_thread(_add, archive, name, bundle)
    if file.tell() > agent_export.MAX_BYTES:
        raise TooLarge(f"the agent has more than the {agent_export.MAX_BYTES >> 30} GiB that an import takes")


def _add_workspace(archive: tarfile.TarFile, root: Path) -> list[str]:
    if not root.is_dir():
        return []
    with tempfile.TemporaryFile() as file:
        unread = write_workspace(root, file)
        _add(archive, agent_export.WORKSPACE, file)
    return [clean(path) for path in unread]


async def _agent_json(context: RequestContext, agent: Agent) -> Json:
    backend = context.gateway
    entry, blocks, tools = await definitions(backend, agent)
    model = agent.config.model
    extras = await common_extras(context, agent) | {"original_labels": agent.config.original_labels}
    extras["identities"] = [
        *map(portable_identity_json, await backend.store.read(identities.of_agent, agent.id))
    ]
    return {
        "format": FORMAT,
        "id": agent.id,
        "public_key": agent.public_key,
        "created_at": date(agent.created_at),
        "updated_at": date(agent.updated_at),
        **entry,
        "embedding": agent.config.client_data.get("embedding"),
        "llm_config": {"model": model.handle, "max_tokens": model.max_output_tokens}
        | model.model_dump(exclude={"handle", "max_output_tokens"}),
        # A remote's address may hold credentials.
        "memory": {
            name: on for name, on in agent.config.git.items() if name in ("git_enabled", "auto_commit")
        },
        "memory_blocks": [{"label": block["label"], "value": block["value"]} for block in blocks],
        "shared_blocks": [block for block in blocks if block["shared_id"]],
        "tools": [tool["name"] for tool in tools],
        "tool_definitions": [tool for tool in tools if tool["tool_type"] == "custom"],
        "constitution": extras.pop("constitution"),
        "souveraine": extras,
        "imported": (await backend.store.read(read_record, agent.id)).model_dump(mode="json"),
        "journal_complete": await _journal_catches_up(backend, agent),
    }


async def _journal_catches_up(backend: Backend, agent: Agent) -> bool:
    for _ in range(_JOURNAL_POLLS):
        if not (await backend.store.read(tasks.pass_states, agent.id, [JOURNAL.name]))[0].lag:
            return True
        await asyncio.sleep(0.2)
    return False


def _conversation_json(connection: Connection, conversation: Conversation) -> Json:
    messages = history.between(connection, conversation.id, 0)
    for message in messages:
        message.ClearField("outline")
    in_context = imports.ids_in_context(connection, conversation)
    return {
        "id": conversation.id,
        "is_default": conversation.is_default,
        "hidden": conversation.hidden,
        "title": conversation.title,
        "description": conversation.description,
        "model_options": conversation.model_options.model_dump(exclude_none=True),
        "created_at": date(conversation.created_at),
        "archived_at": date(conversation.archived_at),
        "isolated_blocks": conversation.isolated_blocks,
        "in_context_message_ids": [message.id for message in messages if message.id in in_context],
        "unlearned_message_ids": unlearned.ids_in(connection, conversation.id),
        "messages": [MessageToDict(message, preserving_proto_field_name=True) for message in messages],
    }


def _add_json(archive: tarfile.TarFile, name: str, value: Json) -> None:
    _add(archive, name, io.BytesIO(json.dumps(value, ensure_ascii=False, indent=2).encode()))


def _add(archive: tarfile.TarFile, name: str, content: IO[bytes]) -> None:
    member = tarfile.TarInfo(name)
    member.size, member.mode = content.seek(0, io.SEEK_END), 0o600
    content.seek(0)
    archive.addfile(member, content)
