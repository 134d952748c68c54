"""Works out what an agent file becomes on this server. Nothing is written, run or contacted here."""

import asyncio
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from souveraine.core.block_labels import free_label, set_original_label, storable_label
from souveraine.domain.blocks import DEFAULT_LIMIT, TREE_LABEL, path_of
from souveraine.domain.ids import derived_id, new_id
from souveraine.domain.schedules import conversation_keys
from souveraine.domain.tool_source import check_language
from souveraine.errors import Invalid, NotFound
from souveraine.settings.bifrost import MIN_WINDOW
from souveraine.store.agent import archives, tools
from souveraine.store.agent.agents import Agent, ModelOptions
from souveraine.store.agent.archives import Archive
from souveraine.store.agent.shared_blocks import SharedBlock
from souveraine.store.agent.tools import ToolRecord
from souveraine.store.conversation.conversations import Conversation, default_conversation_id
from souveraine.v1.bifrost_pb2 import Model
from souveraine.v1.memfs_pb2 import File
from souveraine_gateway.schemas.agent_file import (
    EXPORTER,
    AgentFile,
    AgentSettings,
    FileAgent,
    FileBlock,
    FileMessage,
    FileTool,
    InlineBlock,
)
from souveraine_gateway.schemas.agent_file_extras import Extras, SavedArchive
from souveraine_gateway.schemas.agents import NewAgent
from souveraine_gateway.schemas.blocks import shareable
from souveraine_gateway.schemas.common import each_validated, is_blank
from souveraine_gateway.schemas.compaction import CompactionSettings
from souveraine_gateway.schemas.models import ResponseFormat, stored_format
from souveraine_gateway.schemas.secrets import with_secrets
from souveraine_gateway.usecases.agents import blank_agent
from souveraine_gateway.usecases.block_lookup import Block, find_block
from souveraine_gateway.usecases.context import RequestContext
from souveraine_gateway.usecases.identities import attach_imported
from souveraine_gateway.usecases.passages import archive_store
from souveraine_gateway.usecases.providers import list_models
from souveraine_gateway.usecases.transfer.constitution import constitution_saver
from souveraine_gateway.usecases.transfer.installer import ImportPlan, PlannedAgent
from souveraine_gateway.usecases.transfer.transcripts import transcript_of

T = TypeVar("T")


@dataclass(frozen=True)
class ImportOptions:
    model: str | None = None
    replace_tools: bool = False
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)
    """The first agent gets them all, and each other one those that the file names for it."""
    join_changed_blocks: bool = False
    """Whether to hold a shared block that came earlier even though its text now differs from the file's."""


async def plan_import(
    context: RequestContext, file: AgentFile, agent_ids: Sequence[str], options: ImportOptions
) -> ImportPlan:
    gateway = context.gateway
    models = await list_models(context)
    usable = await gateway.store.read(tools.usable_tools, context.caller.user_id)
    await asyncio.to_thread(_choose_stored_labels, file)
    planner = _Planner(context, file, options, models)
    holders = Counter(block_id for agent in file.agents for block_id in set(agent.block_ids))
    for block in file.blocks:
        if block.stored_label != TREE_LABEL and (block.shared_id or holders[block.id] != 1):
            await planner.plan_shared_block(block)
    for tool in file.tools:
        planner.plan_tool(tool, usable)
    for entry, agent_id in zip(file.agents, agent_ids, strict=True):
        held = [await planner.plan_archive(archive) for archive in entry.extras.archives]
        await asyncio.to_thread(planner.plan_agent, entry, agent_id, held)
    if left := file.not_carried():
        planner.plan.notes.append(f"Not carried: {', '.join(left)}.")
    return planner.plan


def _choose_stored_labels(file: AgentFile) -> None:
    """Gives each block a label that suits a path and is unique in its agent. One that suits already stays."""
    by_id = {block.id: block for block in file.blocks}
    held = [
        {block.label for block in [*agent.memory_blocks, *filter(None, map(by_id.get, agent.block_ids))]}
        for agent in file.agents
    ]
    taken: list[set[str]] = [set() for _ in held]
    blocks = [*file.blocks, *(block for agent in file.agents for block in agent.memory_blocks)]
    stored: dict[str, str] = {}
    for block in sorted(blocks, key=lambda block: storable_label(block.label) != block.label):
        if block.label not in stored:
            beside = [labels for labels, holder in zip(taken, held, strict=True) if block.label in holder]
            stored[block.label] = free_label(storable_label(block.stored_label or block.label), beside)
            for labels in beside:
                labels.add(stored[block.label])
        block.stored_label = stored[block.label]


class _Planner:
    def __init__(
        self, context: RequestContext, file: AgentFile, options: ImportOptions, models: Sequence[Model]
    ) -> None:
        self.plan = ImportPlan()
        self._context = context
        self._options = options
        self._models = models
        self._packed = file.metadata.get("exported_by") != EXPORTER
        self._blocks = {block.id: block for block in file.blocks}
        self._tools = {tool.id: tool for tool in file.tools}
        self._shared: dict[str, str] = {}
        """The id here of each shared block, by its id in the file."""
        self._note = self.plan.notes.append

    async def plan_shared_block(self, block: FileBlock) -> None:
        user_id, label, block_id = (
            self._context.caller.user_id,
            shareable(block.stored_label),
            new_id("block"),
        )
        if block.shared_id:
            copy_id = derived_id("block", user_id, block.shared_id)
            earlier = await self._shared_block(block.shared_id) or await self._shared_block(copy_id)
            if earlier is None:
                block_id = copy_id
            elif earlier.label == label and (
                self._options.join_changed_blocks or earlier.file.body == block.value
            ):
                self._shared[block.id] = earlier.id
                return
            else:
                self._note(
                    f"The shared block {label} differs from {earlier.id}, so it became a separate block."
                )
        self._shared[block.id] = block_id
        self.plan.blocks[SharedBlock(block_id, user_id, label)] = file = self._file(block)
        if label != block.label:
            set_original_label(file.frontmatter, block.label)

    async def plan_archive(self, saved: SavedArchive) -> str:
        """The id of an archive here that has all these passages. It is made if there is none."""
        store, user_id = self._context.gateway.store, self._context.caller.user_id
        archive_id, changed = new_id("archive"), False
        for candidate in (saved.id, derived_id("archive", user_id, saved.id)):
            if any(archive.id == candidate for archive in self.plan.archives):
                return candidate
            if (owner := await store.read(archives.owner_of, candidate)) is None:
                archive_id = candidate
                break
            if owner == user_id:
                texts = {passage.text for passage in await archive_store(self._context, candidate).all()}
                if all(passage.text in texts for passage in saved.passages):
                    return candidate
                changed = True
        if changed:
            self._note(f"The archive {saved.name} has changed here, so the file's became a separate archive.")
        archive = Archive(archive_id, user_id, saved.name, saved.description)
        self.plan.archives[archive] = [passage.passage() for passage in saved.passages]
        return archive_id

    def plan_tool(self, tool: FileTool, usable: Sequence[ToolRecord]) -> None:
        present = next(
            (tools.find_tool(usable, tool.name) for other in usable if other.name == tool.name), None
        )
        if present and (present.kind != "custom" or not self._options.replace_tools or not tool.source_code):
            if tool.source_code and tool.source_code != present.definition.get("source_code"):
                self._note(
                    f"A tool named {tool.name} is already here, and is used in place of the imported one."
                )
            return
        if not tool.source_code:
            self._note(
                f"The tool {tool.name} ran inside the other server and has no code, so calls to it fail."
            )
        try:
            check_language(tool.definition())
        except Invalid as error:
            self._note(f"Calls to the tool {tool.name} fail, since its {error}.")
        self.plan.tools[tool.name] = ToolRecord(
            new_id("tool"),
            self._context.caller.user_id,
            tool.name,
            "custom",
            tool.json_schema.description or tool.description,
            tool.json_schema.parameters,
            requires_approval=tool.default_requires_approval,
            definition=tool.definition(),
        )

    def plan_agent(self, entry: FileAgent, agent_id: str, archive_ids: Sequence[str]) -> None:
        position = len(self.plan.agents)
        if entry.compaction_settings:
            self._fit_compaction(entry.compaction_settings, entry.name or agent_id)
        settings = entry.model_dump(
            include=set(AgentSettings.model_fields), exclude_unset=True, by_alias=True
        )
        if is_blank(entry.name or ""):
            settings.pop("name", None)
        agent = NewAgent.model_validate(settings).applied_to(blank_agent(self._context, agent_id))
        agent = self._with_secrets(agent, entry)
        agent.config.model = self._model(entry, agent.name)
        if (window := agent.config.model.context_window) and window < MIN_WINDOW:
            self._note(f"{agent.name}: a window of {window} tokens holds no prompt, so it has its model's.")
            agent.config.model.context_window = None
        agent.config.model.response_format = agent.config.model.response_format or stored_format(
            entry.response_format
        )
        agent.config.tool_rules = entry.tool_rules
        agent.config.archives = list(dict.fromkeys(archive_ids))
        pairs = zip(archive_ids, entry.extras.archives, strict=True)
        agent.config.saving_archive = next((each for each, saved in pairs if saved.takes_new_passages), "")
        blocks = [
            b
            for b in _entries_by_id(self._blocks, entry.block_ids, agent.name)
            if b.stored_label != TREE_LABEL
        ]
        paths = Counter(path_of(block.stored_label) for block in [*blocks, *entry.memory_blocks])
        if twice := [path for path, count in paths.items() if count > 1]:
            raise Invalid(f"two blocks of {agent.name} have the same label, and would both be {twice[0]}")
        agent.config.shared_blocks = {
            shareable(b.stored_label): self._shared[b.id] for b in blocks if b.id in self._shared
        }
        own = [*(block for block in blocks if block.id not in self._shared), *entry.memory_blocks]
        agent.config.original_labels = entry.extras.original_labels | {
            block.stored_label: block.label for block in own if block.stored_label != block.label
        }
        guarded = {rule.tool_name for rule in entry.tool_rules if rule.type == "requires_approval"}
        held = {
            tool.name: tool.name in guarded or tool.default_requires_approval
            for tool in _entries_by_id(self._tools, entry.tool_ids, agent.name)
        }
        entries = enumerate(each_validated(FileMessage, entry.messages, "agents", position, "messages"))
        # The first message is the prompt as Letta last compiled it.
        messages = (message for at, message in entries if at or message.role != "system")
        default = Conversation(default_conversation_id(agent.id), agent.id, is_default=True)
        transcript = transcript_of(
            default, messages, entry.in_context_message_ids or None, packed=self._packed
        )
        planned = PlannedAgent(agent, entry.tags, list(map(self._file, own)), held, [transcript])
        self._add_extras(planned, entry.extras)
        self.plan.agents.append(planned)
        if left := entry.not_carried():
            self._note(f"{agent.name}: not carried: {', '.join(left)}.")

    def _with_secrets(self, agent: Agent, entry: FileAgent) -> Agent:
        names, is_first = entry.secret_names(), not self.plan.agents
        given = {name: value for name, value in self._options.secrets.items() if is_first or name in names}
        if names and names <= given.keys():
            entry.secrets = entry.tool_exec_environment_variables = None
        return with_secrets(self._context.settings, agent, given)

    def _fit_compaction(self, asked: CompactionSettings, agent_name: str) -> None:
        """Takes out what a request would be refused for, so that the agent can still move here."""
        if asked.handle and not any(asked.handle in (model.handle, model.name) for model in self._models):
            self._note(
                f"{agent_name}: the model {asked.model} is not configured here, so another summarises."
            )
            asked.model = asked.model_settings = None
        if asked.prompt_acknowledgement:
            self._note(f"{agent_name}: not carried: compaction_settings.prompt_acknowledgement.")
            asked.prompt_acknowledgement = None

    def _add_extras(self, planned: PlannedAgent, extras: Extras) -> None:
        agent = planned.agent
        schedules = [saved for saved in extras.files if saved.path.startswith("schedules/") and saved.fields]
        for saved in schedules:
            # A file brings one conversation, which becomes the default.
            for key in conversation_keys(saved.fields):
                del saved.fields[key]
        planned.files += [saved.file() for saved in extras.files]
        planned.passages = [saved.passage() for saved in extras.passages]
        imported = [saved.identity(agent.user_id) for saved in extras.identities]
        planned.last_steps.append(lambda connection: attach_imported(connection, agent.id, imported))
        if count := len(schedules):
            self._note(
                f"{agent.name} has {count} schedule{'s' * (count > 1)}, "
                "which will fire here too, in its default conversation."
            )
        if extras.constitution and self._context.caller.operator:
            planned.last_steps.append(constitution_saver(self._context, agent.id, extras.constitution))
        elif extras.constitution:
            self._note(f"{agent.name}: its constitution was not carried, since only an operator can set one.")
        if extras.left_out:
            self._note(f"{agent.name}: the export left out {'; '.join(extras.left_out)}.")

    def _model(self, entry: FileAgent, agent_name: str) -> ModelOptions:
        llm, chosen = entry.llm_config, entry.extras.model_options
        if chosen and chosen.response_format:
            chosen.response_format = stored_format(ResponseFormat.model_validate(chosen.response_format))
        wanted = chosen.handle if chosen else entry.model or llm.handle or llm.model
        if self._options.model or wanted is None:
            return (chosen or ModelOptions()).model_copy(update={"handle": self._options.model})
        exact = [model for model in self._models if wanted in (model.handle, model.name)]
        if not (found := exact or [model for model in self._models if model.name == llm.model]):
            self._note(
                f"{agent_name}: the model {wanted} is not configured here, so it uses the default model."
            )
            return (chosen or ModelOptions()).model_copy(update={"handle": None})
        if chosen is None:
            chosen = ModelOptions(**llm.changes())
            # Such a file always reports a window. Only one below the model's can have been a choice.
            if (chosen.context_window or 0) >= found[0].context_window:
                chosen.context_window = None
        return chosen.model_copy(update={"handle": wanted if exact else found[0].handle})

    def _file(self, block: InlineBlock) -> File:
        file = block.file()
        file.path = path_of(block.stored_label)
        if (limit := block.limit or DEFAULT_LIMIT) < len(file.body):
            self._note(
                f"The block {block.label} was over its limit of {limit}, which is now {len(file.body)}."
            )
            file.frontmatter.limit = len(file.body)
        return file

    async def _shared_block(self, block_id: str) -> Block | None:
        try:
            block = await find_block(self._context, block_id)
        except NotFound:
            return None
        return block if isinstance(block.home, SharedBlock) else None


def _entries_by_id(entries: Mapping[str, T], ids: Sequence[str], agent_name: str) -> list[T]:
    if missing := [each for each in ids if each not in entries]:
        raise Invalid(f"{agent_name} needs {missing[0]}, which the file does not hold")
    return [entries[each] for each in dict.fromkeys(ids)]
