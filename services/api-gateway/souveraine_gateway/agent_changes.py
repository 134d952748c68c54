"""Creating, updating and deleting an agent."""

import zlib
from collections.abc import Callable, Iterator, Sequence

from sqlalchemy import Connection

from souveraine.core.agent_lifecycle import finish_creation
from souveraine.core.backend import Backend
from souveraine.core.git_flags import deliver_git_choices
from souveraine.core.memory import shards
from souveraine.domain.blocks import TREE_LABEL
from souveraine.domain.ids import new_id
from souveraine.domain.passes import JOURNAL
from souveraine.errors import SouveraineError
from souveraine.runtime.local_zone import server_zone
from souveraine.store.agent import agents, git_choices, tasks, tools
from souveraine.store.agent.agents import Agent, AgentConfig
from souveraine.store.background import schedules
from souveraine.store.conversation import conversations, history, runs
from souveraine.store.conversation.conversations import Conversation
from souveraine.store.db.paging import Page
from souveraine.v1.bifrost_pb2 import ModelChoice
from souveraine.v1.memfs_pb2 import GitChoices
from souveraine.v1.messages_pb2 import Message
from souveraine_gateway import block_changes, git_changes
from souveraine_gateway.block_changes import BlockSwap
from souveraine_gateway.context import Visit
from souveraine_gateway.wire.agent_bodies import AgentUpdate, NewAgent
from souveraine_gateway.wire.common import MAX_PAGE
from souveraine_gateway.wire.secrets import with_secrets

_TASK_BYTES = 512 << 10
"""The journal takes several tasks in one call to memfs, which must stay short."""


def blank_agent(visit: Visit, agent_id: str) -> Agent:
    shard = zlib.crc32(agent_id.encode()) % len(visit.gateway.settings.cluster.memfs_addresses)
    config = AgentConfig(timezone=server_zone())
    return Agent(agent_id, visit.caller.user_id, name=agent_id[:14], shard=shard, config=config)


async def create_agent(visit: Visit, body: NewAgent) -> Agent:
    backend = visit.gateway
    agent = body.applied_to(blank_agent(visit, body.id or new_id("agent")))
    agent = with_secrets(backend.settings, agent, body.secrets)
    labels = [block.label for block in body.memory_blocks or ()]
    swap = BlockSwap(await block_changes.blocks_to_share(visit, body.block_ids or (), labels))
    opening = [item.message() for item in body.initial_message_sequence or ()]
    files = [block.file() for block in body.memory_blocks or () if block.label != TREE_LABEL]
    git = git_changes.next_choices(visit, agent, body, GitChoices())
    request = backend.memory(agent).creation_request(files, git)
    default = Conversation(conversations.default_conversation_id(agent.id), agent.id, is_default=True)

    def begin(connection: Connection) -> None:
        agents.begin_creation(connection, agent, request)
        git_choices.save_choices(connection, agent.id, git, delivered=True)
        conversations.create_conversation(connection, default)
        _set_tags_and_tools(connection, agent, body, _starting_tools(body))

    await backend.store.write(begin)
    await finish_creation(backend, agent.shard, request)
    if swap.attached:
        # Other agents' blocks move only now, when neither the store nor memfs can refuse the new agent.
        try:
            for block in swap.unshared:
                await block_changes.share(visit, block)
            await backend.store.write(swap.record, agent.id)
        except SouveraineError:
            await delete_agent(backend, agent)
            raise
        await block_changes.remove_hidden_defaults(visit, agent, [block.label for block in swap.attached])
    if opening:
        await backend.bus.wake(agent.id, await backend.store.write(add_history, default, opening))
    return await backend.store.read(agents.get_agent, agent.id)


def add_history(connection: Connection, conversation: Conversation, messages: Sequence[Message]) -> list[str]:
    """Stores messages that no run made. Returns the passes to wake."""
    passes: list[str] = []
    for some in _shares(messages):
        first = history.append(connection, conversation.agent_id, conversation.id, some)
        passes = tasks.queue(connection, conversation.agent_id, conversation.id, [JOURNAL.name], first)
    return passes


def _shares(messages: Sequence[Message]) -> Iterator[Sequence[Message]]:
    start = size = 0
    for end, message in enumerate(messages, 1):
        size += message.ByteSize()
        if size >= _TASK_BYTES or end == len(messages):
            yield messages[start:end]
            start, size = end, 0


async def update_agent(visit: Visit, agent: Agent, body: AgentUpdate) -> Agent:
    if body.llm_config:
        options = agent.config.model
        model = await visit.gateway.peers.bifrost.Describe(ModelChoice(handle=options.handle or ""))
        body.llm_config.drop_echoes(model, options)
    store = visit.gateway.store
    swap = (
        BlockSwap()
        if body.block_ids is None
        else await block_changes.plan_swap(visit, body.applied_to(agent), body.block_ids)
    )

    def rehearse(connection: Connection) -> None:
        with connection.begin_nested() as savepoint:
            _save_update(connection, visit, agent.id, body)
            savepoint.rollback()

    def save(connection: Connection) -> Agent:
        swap.record(connection, agent.id)
        return _save_update(connection, visit, agent.id, body)

    if swap.unshared:
        # Moving a block is a commit that no rollback undoes, so the store must accept the rest first.
        await store.write(rehearse)
        for block in swap.unshared:
            await block_changes.share(visit, block)
    updated = await store.write(save)
    await block_changes.remove_hidden_defaults(visit, updated, [block.label for block in swap.attached])
    if git_changes.changes_git(body):
        await deliver_git_choices(visit.gateway, agent.id)
    return updated


def _save_update(connection: Connection, visit: Visit, agent_id: str, body: AgentUpdate) -> Agent:
    agents.lock_agent(connection, agent_id)
    agent = body.applied_to(agents.get_agent(connection, agent_id))
    agent = with_secrets(visit.gateway.settings, agent, body.secrets)
    agents.update_agent(connection, agent)
    git_changes.note_change(connection, visit, agent, body)
    if body.timezone:
        schedules.look_again(connection, agent_id)
    _set_tags_and_tools(connection, agent, body, lambda _: False)
    return agents.get_agent(connection, agent_id)


async def delete_agent(backend: Backend, agent: Agent) -> None:
    """From the first write on nobody can reach the agent. The turn worker's sweep clears the store."""

    def begin(connection: Connection) -> list[runs.Run]:
        agents.lock_agent(connection, agent.id)
        active = runs.list_runs(
            connection, agent.user_id, runs.RunFilter([agent.id], active=True), Page(MAX_PAGE)
        )
        agents.begin_deletion(connection, agent)
        return active

    for run in await backend.store.write(begin):
        await backend.bus.stop_run(run.id)
    await shards.delete_agent(backend.peers.shard(agent.shard), agent.id)


def _starting_tools(body: NewAgent) -> Callable[[tools.ToolRecord], bool]:
    return lambda tool: (
        tool.name in (body.tools or ()) or (tool.is_default and body.include_base_tools is not False)
    )


def _set_tags_and_tools(
    connection: Connection, agent: Agent, body: AgentUpdate, also: Callable[[tools.ToolRecord], bool]
) -> None:
    if body.tags is not None:
        agents.set_tags(connection, agent.id, body.tags)
    usable = tools.usable_tools(connection, agent.user_id)
    wanted = {
        tools.find_tool(usable, name).id
        for name in [*(body.tool_ids or ()), *(t.name for t in usable if also(t))]
    }
    if body.tool_ids is not None:
        tools.detach_tools(connection, agent.id, [tool.id for tool in usable if tool.id not in wanted])
    tools.attach_tools(connection, agent.id, sorted(wanted))
    if body.tool_rules is not None:
        guarded = {rule.tool_name for rule in body.tool_rules if rule.type == "requires_approval"}
        for tool in tools.attached_tools(connection, agent.id):
            tools.set_requires_approval(connection, agent.id, tool.id, tool.name in guarded or None)
