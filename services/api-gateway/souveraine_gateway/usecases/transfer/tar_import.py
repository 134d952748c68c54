"""Restores a whole agent from its tar. The members are read in place: only the workspace is unpacked."""

import asyncio
import shutil
import tarfile
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, suppress
from dataclasses import replace
from functools import partial
from typing import IO, Annotated, Any, Literal, TypeVar

from google.protobuf.json_format import ParseDict, ParseError
from pydantic import BaseModel, Field, ValidationError

from souveraine.core.git_flags import deliver_git_choices
from souveraine.core.workspace.size import check_size
from souveraine.domain import agent_export
from souveraine.domain.blocks import ISOLATED_FOLDER
from souveraine.domain.ids import new_id
from souveraine.domain.imports.lineage import moved_id
from souveraine.domain.text import parse_json
from souveraine.errors import Conflict, Invalid, Unavailable, describe_problems
from souveraine.runtime.workspaces import workspace_path
from souveraine.store.admin import imports
from souveraine.store.admin.imports import Transcript
from souveraine.store.agent import git_choices
from souveraine.store.agent.agents import ModelOptions
from souveraine.store.conversation import delegates
from souveraine.store.conversation.conversations import Conversation, default_conversation_id
from souveraine.store.imports.record import MOST_MOVES, ImportRecord, restore_record
from souveraine.v1.memfs_pb2 import (
    REPOSITORY_KIND_MEMORY,
    REPOSITORY_KIND_SUBCONSCIOUS,
    AgentIdentity,
    GitChoices,
    RepositoryKind,
)
from souveraine.v1.messages_pb2 import Message, Role
from souveraine_gateway.schemas.agent_file import AgentFile, Entry, FileAgent, FileBlock, FileTool
from souveraine_gateway.schemas.common import Json, Moment, Name
from souveraine_gateway.usecases.context import RequestContext
from souveraine_gateway.usecases.transfer.documents import DocumentImport, SavedDocuments, SavedText
from souveraine_gateway.usecases.transfer.installer import ImportPlan, PlannedAgent, install
from souveraine_gateway.usecases.transfer.planner import ImportOptions, plan_import
from souveraine_gateway.usecases.transfer.schedules import redirect_schedules
from souveraine_gateway.usecases.transfer.workspace_tar import restore_workspace

_PIECE_BYTES = 2**20
_LAST_SECOND = 2e11
_BUNDLES = {
    REPOSITORY_KIND_MEMORY: agent_export.MEMORY,
    REPOSITORY_KIND_SUBCONSCIOUS: agent_export.SUBCONSCIOUS,
}


class SavedGit(Entry):
    git_enabled: bool | None = None
    auto_commit: bool | None = None


class SavedAgent(FileAgent):
    format: Literal[1]
    id: Annotated[str, Field(pattern=r"^agent-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$")]
    created_at: Moment
    memory: SavedGit = Field(default_factory=SavedGit)
    shared_blocks: list[FileBlock] = Field(default_factory=list)
    tools: list[Name] = Field(default_factory=list)
    tool_definitions: list[FileTool] = Field(default_factory=list)
    constitution: Json | None = None
    conversations: list[str]
    documents: SavedDocuments = Field(default_factory=SavedDocuments)
    imported: ImportRecord = Field(default_factory=ImportRecord)
    journal_complete: bool = False

    def as_file(self) -> AgentFile:
        """The agent as an agent file. Its own blocks are left out, since the repository holds them."""
        defined = {tool.name: tool for tool in self.tool_definitions}
        tools = [defined.get(name) or FileTool(id=name, name=name) for name in dict.fromkeys(self.tools)]
        ids = {
            "block_ids": [block.id for block in self.shared_blocks],
            "tool_ids": [tool.id for tool in tools],
        }
        extras = self.extras.model_copy(update={"constitution": self.constitution})
        return AgentFile(
            agents=[self.model_copy(update=ids | {"memory_blocks": [], "extras": extras})],
            blocks=self.shared_blocks,
            tools=tools,
        )


class SavedConversation(Entry):
    is_default: bool = False
    hidden: bool = False
    title: str | None = None
    description: str | None = None
    model_options: ModelOptions = Field(default_factory=ModelOptions)
    created_at: Moment
    archived_at: Moment | None = None
    isolated_blocks: dict[Name, Annotated[str, Field(pattern=f"^{ISOLATED_FOLDER}/")]] = Field(
        default_factory=dict
    )
    in_context_message_ids: set[str]
    unlearned_message_ids: set[str] = Field(default_factory=set)
    messages: list[Any]
    """`_message` checks each. Pydantic would copy them all without letting another thread run."""


E = TypeVar("E", bound=BaseModel)


async def import_tar(
    context: RequestContext, file: IO[bytes], name: str | None, options: ImportOptions
) -> ImportPlan:
    try:
        with tarfile.open(fileobj=file, mode="r:") as archive:
            members = await asyncio.to_thread(agent_export.checked_members, archive)
            return await _TarReader(archive, members).restore(context, name, options)
    except tarfile.TarError as error:
        raise Invalid(f"the exported agent is cut short or is no tar: {error}") from error


class _TarReader:
    def __init__(self, archive: tarfile.TarFile, members: dict[str, tarfile.TarInfo]) -> None:
        self._archive = archive
        self._members = members
        self._new_conversation_ids: dict[str, str] = {}
        self._delegate_ids: dict[str, str] = {}
        """By its old id, the one that follows from a delegate's parent, which an export lists before it."""

    async def restore(self, context: RequestContext, name: str | None, options: ImportOptions) -> ImportPlan:
        saved = await asyncio.to_thread(self._parsed, agent_export.AGENT, SavedAgent)
        saved.name = name or saved.name
        taken = await context.gateway.store.read(imports.used_ids, [saved.id])
        agent_id = new_id("agent") if taken else saved.id
        plan = await plan_import(context, saved.as_file(), [agent_id], options)
        (planned,) = plan.agents
        planned.agent = replace(planned.agent, created_at=saved.created_at.timestamp())
        planned.agent.config.git = saved.memory.model_dump(exclude_none=True)
        # The journal names messages by their ids, so it is written again when those change.
        journaled = saved.journal_complete and not taken
        planned.stale_journals = [] if journaled else saved.conversations
        planned.transcripts = [
            await asyncio.to_thread(
                self._transcript, each, agent_id, renamed=bool(taken), journaled=journaled
            )
            for each in dict.fromkeys(saved.conversations)
        ]
        if default_conversation_id(agent_id) not in [each.conversation.id for each in planned.transcripts]:
            raise Invalid(f"the exported agent lacks the default conversation of {saved.id}")
        if taken:
            plan.notes.append(f"The id {saved.id} has been used here, so the agent has a new one.")
        record = saved.imported.moved(saved.id, agent_id) if taken else saved.imported
        if len(record.earlier_ids) > MOST_MOVES:
            plan.notes.append(f"After {MOST_MOVES} new ids, its record of imports was left behind.")
        else:
            planned.last_steps.append(partial(restore_record, agent_id=agent_id, record=record))
        if agent_export.KEY not in self._members:
            plan.notes.append("The agent came without its key, so it has a new one.")
        git = GitChoices(revision=1)
        planned.last_steps.append(
            lambda connection: git_choices.save_choices(connection, agent_id, git, delivered=False)
        )
        documents = DocumentImport(context, planned.agent, saved.documents, plan.notes)
        planned.last_steps.append(documents.admit)
        async with AsyncExitStack() as uploads:
            planned.after_memory = lambda: documents.stage(
                uploads, self._open, partial(self._parsed, shape=SavedText)
            )
            await install(context, plan, self._import_memory)
        # The agent is here now, and the sweep delivers what this cannot.
        with suppress(Unavailable):
            await deliver_git_choices(context.gateway, agent_id)
        return plan

    def _transcript(self, saved_id: str, agent_id: str, *, renamed: bool, journaled: bool) -> Transcript:
        def local_id(old: str) -> str:
            return moved_id(agent_id, old) if renamed else old

        name = agent_export.conversation_file(saved_id)
        saved = self._parsed(name, SavedConversation)
        messages = [_message(name, record) for record in saved.messages]
        delegated = delegates.started_by(messages)
        for message in messages:
            # Runs stay behind.
            message.id, message.run_id = local_id(message.id), ""
        self._delegate_ids.update(zip(delegated, delegates.started_by(messages), strict=True))
        conversation_id = self._delegate_ids.get(saved_id) or local_id(saved_id)
        conversation = Conversation(
            default_conversation_id(agent_id) if saved.is_default and renamed else conversation_id,
            agent_id,
            saved.is_default,
            saved.hidden,
            saved.title,
            saved.description,
            saved.model_options,
            created_at=saved.created_at.timestamp(),
            archived_at=saved.archived_at.timestamp() if saved.archived_at else None,
            isolated_blocks=saved.isolated_blocks,
        )
        if renamed:
            self._new_conversation_ids[saved_id] = conversation.id
        in_context = set(map(local_id, saved.in_context_message_ids))
        unlearned = set(map(local_id, saved.unlearned_message_ids))
        return Transcript(conversation, messages, in_context, journaled, unlearned)

    async def _import_memory(self, context: RequestContext, planned: PlannedAgent) -> AgentIdentity:
        """Restores the workspace and then the repositories, so that a refused workspace leaves nothing."""
        memory = context.gateway.memory(planned.agent)
        workspace = workspace_path(context.settings, planned.agent.id)
        if workspace.exists():
            raise Conflict(f"the id {planned.agent.id} is taken: the data folder has a workspace for it")
        try:
            if agent_export.WORKSPACE in self._members:
                await asyncio.to_thread(restore_workspace, self._open(agent_export.WORKSPACE), workspace)
                await asyncio.to_thread(check_size, workspace, context.settings.tools.workspace_mb)
            key = self._open(agent_export.KEY).read(1024) if agent_export.KEY in self._members else b""
            identity = await memory.import_bundles(key, self._pieces())
            await redirect_schedules(context, planned.agent, self._new_conversation_ids)
            return identity
        except Exception:
            await asyncio.to_thread(shutil.rmtree, workspace, ignore_errors=True)
            raise

    async def _pieces(self) -> AsyncIterator[tuple[RepositoryKind.ValueType, bytes]]:
        for kind, name in _BUNDLES.items():
            bundle = self._open(name)
            while data := await asyncio.to_thread(bundle.read, _PIECE_BYTES):
                yield kind, data

    def _parsed(self, name: str, shape: type[E]) -> E:
        content = self._open(name).read()
        try:
            return shape.model_validate(parse_json(content))
        except Invalid as error:
            raise Invalid(f"{name}: {error}") from error
        except ValidationError as error:
            raise Invalid(f"{name}: {describe_problems(error.errors())}") from error

    def _open(self, name: str) -> IO[bytes]:
        if name not in self._members or (file := self._archive.extractfile(self._members[name])) is None:
            raise Invalid(f"the exported agent has no {name}")
        return file


def _message(file_name: str, record: object) -> Message:
    if not isinstance(record, dict):
        raise Invalid(f"{file_name}: every message must be an object")
    try:
        message = ParseDict(record, Message(), ignore_unknown_fields=True)
    except ParseError as error:
        raise Invalid(f"{file_name}: {error}") from error
    has_role = message.role in Role.values()[1:]
    if not (message.id.startswith("message-") and has_role and 0 <= message.created_at < _LAST_SECOND):
        raise Invalid(f"{file_name}: every message needs an id, a role and a time")
    return message
