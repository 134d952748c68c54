"""Works out what an agent file becomes on this server. Nothing is written, run or contacted here."""

import asyncio
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from souveraine.blocks import DEFAULT_LIMIT, TREE_LABEL, path_of
from souveraine.errors import Invalid, NotFound
from souveraine.ids import derived_id, new_id
from souveraine.store import tools
from souveraine.store.agents import ModelOptions
from souveraine.store.conversations import Conversation, default_conversation_id
from souveraine.store.shared_blocks import SharedBlock
from souveraine.store.tools import ToolRecord
from souveraine.v1.bifrost_pb2 import ListModelsRequest, Model
from souveraine.v1.memfs_pb2 import File
from souveraine_gateway.agent_changes import blank_agent
from souveraine_gateway.block_lookup import Block, find_block
from souveraine_gateway.context import Visit
from souveraine_gateway.moving.agent_file import (
    EXPORTER,
    AgentFile,
    AgentSettings,
    FileAgent,
    FileBlock,
    FileTool,
)
from souveraine_gateway.moving.shipment import Arrival, Shipment
from souveraine_gateway.moving.transcripts import transcript_of
from souveraine_gateway.wire.agent_bodies import NewAgent
from souveraine_gateway.wire.blocks import NewBlock, shareable

T = TypeVar("T")


@dataclass(frozen=True)
class Choices:
    model: str | None = None
    replace_tools: bool = False
    join_changed_blocks: bool = False
    """Whether to hold a shared block that came earlier even though its text now differs from the file's."""


async def plan_import(visit: Visit, file: AgentFile, agent_ids: Sequence[str], choices: Choices) -> Shipment:
    gateway = visit.gateway
    models = (await gateway.peers.bifrost.ListModels(ListModelsRequest())).models
    usable = await gateway.store.read(tools.usable_tools, visit.caller.user_id)
    planner = _Planner(visit, file, choices, models)
    holders = Counter(block_id for agent in file.agents for block_id in set(agent.block_ids))
    for block in file.blocks:
        if block.label != TREE_LABEL and (block.shared_id or holders[block.id] != 1):
            await planner.share(block)
    for tool in file.tools:
        planner.define(tool, usable)
    for entry, agent_id in zip(file.agents, agent_ids, strict=True):
        await asyncio.to_thread(planner.receive, entry, agent_id)
    if left := file.not_carried():
        planner.shipment.notes.append(f"Not carried: {', '.join(left)}.")
    return planner.shipment


class _Planner:
    def __init__(self, visit: Visit, file: AgentFile, choices: Choices, models: Sequence[Model]) -> None:
        self.shipment = Shipment()
        self._visit = visit
        self._choices = choices
        self._models = models
        self._packed = file.metadata.get("exported_by") != EXPORTER
        self._blocks = {block.id: block for block in file.blocks}
        self._tools = {tool.id: tool for tool in file.tools}
        self._shared: dict[str, str] = {}
        """From the file's ids to this server's."""
        self._note = self.shipment.notes.append

    async def share(self, block: FileBlock) -> None:
        user_id, label, block_id = self._visit.caller.user_id, shareable(block.label), new_id("block")
        if block.shared_id:
            copy_id = derived_id("block", user_id, block.shared_id)
            earlier = await self._shared_block(block.shared_id) or await self._shared_block(copy_id)
            if earlier is None:
                block_id = copy_id
            elif earlier.label == label and (
                self._choices.join_changed_blocks or earlier.file.body == block.value
            ):
                self._shared[block.id] = earlier.id
                return
            else:
                self._note(
                    f"The shared block {label} differs from {earlier.id}, so it became a separate block."
                )
        self._shared[block.id] = block_id
        self.shipment.blocks[SharedBlock(block_id, user_id, label)] = self._file(block)

    def define(self, tool: FileTool, usable: Sequence[ToolRecord]) -> None:
        present = next(
            (tools.find_tool(usable, tool.name) for other in usable if other.name == tool.name), None
        )
        if present and (present.kind != "custom" or not self._choices.replace_tools or not tool.source_code):
            if tool.source_code and tool.source_code != present.definition.get("source_code"):
                self._note(
                    f"A tool named {tool.name} is already here, and is used in place of the imported one."
                )
            return
        if not tool.source_code:
            self._note(
                f"The tool {tool.name} ran inside the other server and has no code, so calls to it fail."
            )
        self.shipment.tools[tool.name] = ToolRecord(
            new_id("tool"),
            self._visit.caller.user_id,
            tool.name,
            "custom",
            tool.json_schema.description or tool.description,
            tool.json_schema.parameters,
            requires_approval=tool.default_requires_approval,
            definition=tool.definition(),
        )

    def receive(self, entry: FileAgent, agent_id: str) -> None:
        settings = entry.model_dump(
            include=set(AgentSettings.model_fields), exclude_unset=True, by_alias=True
        )
        agent = NewAgent.model_validate(settings).applied_to(blank_agent(self._visit, agent_id))
        agent.config.model = self._model(entry, agent.name)
        blocks = [b for b in _named(self._blocks, entry.block_ids, agent.name) if b.label != TREE_LABEL]
        paths = Counter(path_of(block.label) for block in [*blocks, *entry.memory_blocks])
        if twice := [path for path, count in paths.items() if count > 1]:
            raise Invalid(f"two blocks of {agent.name} have the same label, and would both be {twice[0]}")
        agent.config.shared_blocks = {
            shareable(b.label): self._shared[b.id] for b in blocks if b.id in self._shared
        }
        own = [*(block for block in blocks if block.id not in self._shared), *entry.memory_blocks]
        guarded = {rule.tool_name for rule in entry.tool_rules if rule.type == "requires_approval"}
        held = {
            tool.name: tool.name in guarded or tool.default_requires_approval
            for tool in _named(self._tools, entry.tool_ids, agent.name)
        }
        # The first message is the prompt as Letta last compiled it.
        said = entry.messages[1:] if entry.messages and entry.messages[0].role == "system" else entry.messages
        default = Conversation(default_conversation_id(agent.id), agent.id, is_default=True)
        transcript = transcript_of(default, said, entry.in_context_message_ids or None, packed=self._packed)
        self.shipment.arrivals.append(
            Arrival(agent, entry.tags, list(map(self._file, own)), held, [transcript])
        )
        if left := entry.not_carried():
            self._note(f"{agent.name}: not carried: {', '.join(left)}.")

    def _model(self, entry: FileAgent, agent_name: str) -> ModelOptions:
        if self._choices.model:
            return ModelOptions(handle=self._choices.model)
        llm = entry.llm_config
        if (wanted := entry.model or llm.handle or llm.model) is None:
            return ModelOptions()
        exact = [wanted for model in self._models if wanted in (model.handle, model.name)]
        if handles := exact or [model.handle for model in self._models if model.name == llm.model]:
            return ModelOptions(**llm.model_dump(exclude={"model", "handle"}), handle=handles[0])
        self._note(f"{agent_name}: the model {wanted} is not configured here, so it uses the default model.")
        return ModelOptions()

    def _file(self, block: NewBlock) -> File:
        file = block.file()
        if (limit := block.limit or DEFAULT_LIMIT) < len(file.body):
            self._note(
                f"The block {block.label} was over its limit of {limit}, which is now {len(file.body)}."
            )
            file.frontmatter.limit = len(file.body)
        return file

    async def _shared_block(self, block_id: str) -> Block | None:
        try:
            block = await find_block(self._visit, block_id)
        except NotFound:
            return None
        return block if isinstance(block.home, SharedBlock) else None


def _named(entries: Mapping[str, T], ids: Sequence[str], agent_name: str) -> list[T]:
    if missing := [each for each in ids if each not in entries]:
        raise Invalid(f"{agent_name} needs {missing[0]}, which the file does not hold")
    return [entries[each] for each in dict.fromkeys(ids)]
