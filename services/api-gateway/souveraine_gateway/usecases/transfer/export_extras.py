"""Gathers an agent's extras for an export, and names what the export leaves out."""

import asyncio
import json
from collections.abc import Sequence
from fnmatch import fnmatchcase

from souveraine.domain import passages
from souveraine.domain.blocks import DEFAULT_LIMIT, ISOLATED_FOLDER, LATEST_REFLECTION, ROOT_INDEX, blocks_in
from souveraine.domain.documents.paths import DOCUMENT_FOLDER
from souveraine.runtime.workspaces import workspace_path
from souveraine.store.admin import imports
from souveraine.store.agent import archives, identities, tools
from souveraine.store.agent.agents import Agent
from souveraine.store.conversation.conversations import Conversation
from souveraine.store.policy import constitutions
from souveraine.v1.memfs_pb2 import File
from souveraine_gateway.schemas.agent_file_extras import (
    JOURNAL_RECORDS,
    MAX_FILES,
    saved_file_json,
    saved_passage_json,
)
from souveraine_gateway.schemas.common import Json
from souveraine_gateway.usecases.context import RequestContext
from souveraine_gateway.usecases.passages import archive_store, own_store

PORTABLE_TOOLS = ("builtin", "custom")
_SYNTHESES = "archive/*synthesis_*.md"
"""Each belongs to a conversation, and could no longer be deleted with it."""
_FROM_MESSAGES = (LATEST_REFLECTION, "archive/*reflection_*.md", "subconscious/*", "beliefs/*")
_NAMED = 10


async def common_extras(context: RequestContext, agent: Agent) -> Json:
    """The extras that both an agent file and a tar hold."""
    store, config, held = context.gateway.store, agent.config, []
    for archive_id in config.archives:
        archive = await store.read(archives.get, agent.user_id, archive_id)
        about: Json = {"id": archive.id, "name": archive.name, "description": archive.description}
        about |= {"takes_new_passages": True} if archive.id == config.saving_archive else {}
        held.append(
            about | {"passages": [*map(saved_passage_json, await archive_store(context, archive.id).all())]}
        )
    attached = await store.read(tools.attached_tools, agent.id)
    left_out = [
        *left_out_item("secrets", sorted(config.sealed_secrets)),
        *left_out_item("MCP tools", [tool.name for tool in attached if tool.kind not in PORTABLE_TOOLS]),
        *["its git remote"] * bool(config.git.get("remote_template")),
        "its runs, pending approvals and audit trail",
    ]
    document = (await store.read(constitutions.get_stored_policy, agent.id)).document
    return {
        "model_options": config.model.model_dump(mode="json", exclude_none=True),
        "constitution": document and json.loads(document),
        "archives": held,
        "left_out": left_out,
    }


async def file_extras(context: RequestContext, agent: Agent, conversation: Conversation | None) -> Json:
    """An agent file's extras. Without a conversation, what the passes drew from messages stays out too."""
    gateway, extras = context.gateway, await common_extras(context, agent)
    unwanted = [_SYNTHESES, *(() if conversation else _FROM_MESSAGES)]
    listed, unlisted = await _memory_paths(context, agent)
    paths, hidden = _outside_blocks(agent, listed)
    paths = [path for path in paths if not any(fnmatchcase(path, pattern) for pattern in unwanted)]
    files = (await gateway.memory(agent).own.read(paths[:MAX_FILES])).files
    binary = [file.path for file in files if file.problem and "\ufffd" in file.body]
    # Only a block can bring a higher limit with it, so an import would refuse these.
    too_long = [f.path for f in files if f.path.startswith("system/") and len(f.body) > DEFAULT_LIMIT]
    others = len(await gateway.store.read(imports.all_conversations, agent.id)) - 1
    workspace = workspace_path(gateway.settings, agent.id)
    left_out = [
        *["its messages, reflections, inbox and beliefs"] * (conversation is None),
        *[f"{others} other conversation{'s' * (others > 1)}"] * bool(others),
        *["its documents"] * bool(agent.config.folders),
        *["its workspace"] * await asyncio.to_thread(lambda: any(workspace.glob("*"))),
        *left_out_item("memory files that are not text", binary),
        *left_out_item(f"files under system/ of more than {DEFAULT_LIMIT:,} characters", too_long),
        *left_out_item("files that a block of the same label hides", hidden),
        *left_out_item(f"memory files past the first {MAX_FILES:,}", [*paths[MAX_FILES:], *unlisted]),
        *["Aster's mandate, since she is off"] * (not agent.flags(gateway.settings).n1_enabled),
        *["its identities"] * bool(await gateway.store.read(identities.of_agent, agent.id)),
        *["its git switches"] * bool(agent.config.git),
        "its key, its memory's history, its syntheses and Aster's ledgers",
    ]
    return extras | {
        "files": [saved_file_json(file) for file in files if file.path not in binary + too_long],
        "passages": [*map(saved_passage_json, await own_store(context, agent).all())],
        "left_out": left_out + extras["left_out"],
    }


def left_out_item(kind: str, names: Sequence[str]) -> list[str]:
    """One item for `left_out`, or none."""
    more = f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else ""
    return [f"{kind} ({', '.join(names[:_NAMED])}{more})"] if names else []


async def _memory_paths(context: RequestContext, agent: Agent) -> tuple[list[str], list[str]]:
    """The memory's paths without passages and journal records, and the folders that are too full to list."""
    memory, folders, unlisted = context.gateway.memory(agent).own, [""], []
    paths: list[str] = []
    for folder in folders:
        listing = await memory.list_folder(folder)
        unlisted += [f"{folder}/"] * listing.truncated
        for entry in listing.entries:
            is_apart = JOURNAL_RECORDS.match(entry.path) or DOCUMENT_FOLDER.match(entry.path)
            if entry.path not in (passages.FOLDER, ISOLATED_FOLDER) and not is_apart:
                (folders if entry.is_folder else paths).append(entry.path)
    return paths, unlisted


def _outside_blocks(agent: Agent, paths: Sequence[str]) -> tuple[list[str], list[str]]:
    """The paths that have no label, and those whose label is another file's or a shared block's."""
    layout = [File(path=ROOT_INDEX)] * (ROOT_INDEX in paths)
    labelled = {
        path
        for path in paths
        for label, file in blocks_in([*layout, File(path=path)]).items()
        if file.path == path != label
    }
    blocks = blocks_in(File(path=path) for path in paths).items()
    shown = {f.path for label, f in blocks if label != f.path and label not in agent.config.shared_blocks}
    return [path for path in paths if path not in labelled], sorted(labelled - shown)
