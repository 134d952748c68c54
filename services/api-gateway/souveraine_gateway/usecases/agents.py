"""Listing, creating, updating and deleting agents."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from difflib import get_close_matches

from sqlalchemy import Connection

from souveraine.core.agent_lifecycle import finish_creation
from souveraine.core.git_flags import deliver_git_choices
from souveraine.core.memory import shards
from souveraine.domain.agent_messages import MESSAGING_TOOLS
from souveraine.domain.blocks import TREE_LABEL
from souveraine.domain.ids import new_id
from souveraine.domain.tool_actions import DOCUMENT_TOOLS
from souveraine.domain.tool_rules.checks import check_arguments
from souveraine.domain.tool_rules.spelling import misspelling
from souveraine.errors import Invalid, Outdated, SouveraineError
from souveraine.runtime.local_zone import server_zone
from souveraine.store.agent import agents, git_choices, identities, tools
from souveraine.store.agent.agents import Agent, AgentConfig, AgentFilter, AgentOrder
from souveraine.store.background import schedule_states
from souveraine.store.channels import channels
from souveraine.store.conversation import conversations, runs
from souveraine.store.conversation.conversations import Conversation
from souveraine.store.db.paging import Page
from souveraine.store.documents import open_files
from souveraine.v1.bifrost_pb2 import ModelChoice
from souveraine.v1.memfs_pb2 import GitChoices
from souveraine_gateway.schemas.agents import AgentUpdate, NewAgent
from souveraine_gateway.schemas.common import Json, date
from souveraine_gateway.schemas.secrets import with_secrets
from souveraine_gateway.usecases import blocks
from souveraine_gateway.usecases.agent_state import listed_states
from souveraine_gateway.usecases.blocks import BlockSwap
from souveraine_gateway.usecases.compaction import check_model
from souveraine_gateway.usecases.context import RequestContext
from souveraine_gateway.usecases.folders import hold_folders
from souveraine_gateway.usecases.git_choices import changes_git, next_choices, save_git_change
from souveraine_gateway.usecases.history import add_history
from souveraine_gateway.usecases.runs import active_runs


def blank_agent(context: RequestContext, agent_id: str) -> Agent:
    shard = zlib.crc32(agent_id.encode()) % len(context.settings.cluster.memfs_addresses)
    config = AgentConfig(timezone=server_zone())
    return Agent(agent_id, context.caller.user_id, name=agent_id[:14], shard=shard, config=config)


async def create_agent(context: RequestContext, body: NewAgent) -> Agent:
    await check_model(context.gateway, body.compaction_settings)
    backend = context.gateway
    agent = body.applied_to(blank_agent(context, body.id or new_id("agent")))
    agent = with_secrets(backend.settings, agent, body.secrets)
    labels = [block.label for block in body.memory_blocks or ()]
    swap = BlockSwap(await blocks.blocks_to_share(context, body.block_ids or (), labels))
    opening = [item.message() for item in body.initial_message_sequence or ()]
    files = [block.file() for block in body.memory_blocks or () if block.label != TREE_LABEL]
    git = next_choices(context, agent, body, GitChoices())
    request = backend.memory(agent).creation_request(files, git)
    default = Conversation(conversations.default_conversation_id(agent.id), agent.id, is_default=True)

    def begin(connection: Connection) -> None:
        agents.begin_creation(connection, agent, request)
        git_choices.save_choices(connection, agent.id, git, delivered=True)
        conversations.create_conversation(connection, default)
        _check_tool_names(connection, agent, body.tools or ())
        _set_tags_and_tools(connection, agent, body, _starting_tools(body))

    await backend.store.write(begin)
    await finish_creation(backend, agent.shard, request)
    if swap.attached:
        # Other agents' blocks move only now, when neither the store nor memfs can refuse the new agent.
        try:
            for block in swap.unshared:
                await blocks.share_block(context, block)
            await backend.store.write(swap.record, agent.id)
        except SouveraineError:
            await delete_agent(context, agent)
            raise
        await blocks.remove_hidden_defaults(context, agent, [block.label for block in swap.attached])
    if opening:
        await backend.bus.wake(agent.id, await backend.store.write(add_history, default, opening))
    return await backend.store.read(agents.get_agent, agent.id)


async def update_agent(context: RequestContext, agent: Agent, body: AgentUpdate) -> Agent:
    await check_model(context.gateway, body.compaction_settings)
    if body.llm_config:
        options = agent.config.model
        model = await context.gateway.peers.bifrost.Describe(ModelChoice(handle=options.handle or ""))
        body.llm_config.drop_echoes(model, options)
    store = context.gateway.store
    swap = (
        BlockSwap()
        if body.block_ids is None
        else await blocks.plan_swap(context, body.applied_to(agent), body.block_ids)
    )

    def dry_run(connection: Connection) -> None:
        with connection.begin_nested() as savepoint:
            _save_update(connection, context, agent.id, body)
            savepoint.rollback()

    def save(connection: Connection) -> Agent:
        swap.record(connection, agent.id)
        return _save_update(connection, context, agent.id, body)

    if swap.unshared:
        # Moving a block is a commit that no rollback undoes, so the store must accept the rest first.
        await store.write(dry_run)
        for block in swap.unshared:
            await blocks.share_block(context, block)
    updated = await store.write(save)
    await blocks.remove_hidden_defaults(context, updated, [block.label for block in swap.attached])
    if changes_git(body):
        await deliver_git_choices(context.gateway, agent.id)
    return updated


async def delete_agent(context: RequestContext, agent: Agent) -> None:
    """Makes the agent unreachable at once, and deletes its memory. A worker's sweep clears the store."""

    def begin(connection: Connection) -> list[runs.Run]:
        agents.lock_agent(connection, agent.id)
        active = active_runs(connection, agent)
        # Now, so that its bots fall silent and can be given to another agent.
        for channel in channels.list_channels(connection, agent.id):
            channels.delete_channel(connection, channel)
        agents.begin_deletion(connection, agent)
        return active

    backend = context.gateway
    for run in await backend.store.write(begin):
        await backend.bus.stop_run(run.id)
    await shards.delete_agent(backend.peers.shard(agent.shard), agent.id)


async def list_agents(
    context: RequestContext, wanted: AgentFilter, order: AgentOrder, page: Page, *, with_blocks: bool
) -> list[Json]:
    """The state of each agent on the page."""
    wanted = replace(wanted, id=context.caller.agent_id)
    found = await context.gateway.store.read(agents.list_agents, context.caller.user_id, wanted, order, page)
    return await listed_states(context, found, with_blocks=with_blocks)


async def count_agents(context: RequestContext, wanted: AgentFilter) -> int:
    wanted = replace(wanted, id=context.caller.agent_id)
    return await context.gateway.store.read(agents.count_agents, context.caller.user_id, wanted)


async def list_tags(context: RequestContext) -> list[str]:
    """The tags of all the caller's agents."""
    return await context.gateway.store.read(agents.tags_of_user, context.caller.user_id, context.project)


def _save_update(connection: Connection, context: RequestContext, agent_id: str, body: AgentUpdate) -> Agent:
    agents.lock_agent(connection, agent_id)
    before = agents.get_agent(connection, agent_id)
    if context.seen and context.seen["updated_at"] != date(before.updated_at):
        raise Outdated("the agent has changed")
    agent = body.applied_to(before)
    agent = with_secrets(context.settings, agent, body.secrets)
    agents.update_agent(connection, agent)
    save_git_change(connection, context, agent, body)
    if body.timezone:
        schedule_states.check_again(connection, agent_id)
    _set_tags_and_tools(connection, agent, body, lambda _: False)
    return agents.get_agent(connection, agent_id)


def _check_tool_names(connection: Connection, agent: Agent, names: Sequence[str]) -> None:
    known = [tool.name for tool in tools.usable_tools(connection, agent.user_id)]
    if (name := next((name for name in names if name not in known), None)) is not None:
        near = get_close_matches(name[:64].lower(), known)
        advice = f"did you mean {' or '.join(near)}?" if near else "GET /v1/tools lists them"
        raise Invalid(f"tools: there is no tool named {name[:256]}; {advice}")


def _starting_tools(body: NewAgent) -> Callable[[tools.ToolRecord], bool]:
    return lambda tool: (
        tool.name in (body.tools or ())
        or (tool.is_default and body.include_base_tools is not False)
        or (tool.name in MESSAGING_TOOLS and bool(body.include_multi_agent_tools))
    )


def _set_tags_and_tools(
    connection: Connection, agent: Agent, body: AgentUpdate, also: Callable[[tools.ToolRecord], bool]
) -> None:
    if body.tags is not None:
        agents.set_tags(connection, agent.id, body.tags)
    if body.identity_ids is not None:
        identities.set_of_agent(connection, agent.user_id, agent.id, body.identity_ids)
    usable = tools.usable_tools(connection, agent.user_id)
    wanted = {
        tools.find_tool(usable, name).id
        for name in [*(body.tool_ids or ()), *(t.name for t in usable if also(t))]
    }
    if body.tool_ids is not None:
        # The file tools come and go with the folders, so a list of tools need not name them.
        kept = DOCUMENT_TOOLS if agent.config.folders else ()
        unwanted = [tool.id for tool in usable if tool.id not in wanted and tool.name not in kept]
        tools.detach_tools(connection, agent.id, unwanted)
    tools.attach_tools(connection, agent.id, sorted(wanted))
    if body.folder_ids is not None or body.source_ids is not None:
        hold_folders(connection, agent, [*(body.folder_ids or ()), *(body.source_ids or ())])
    if body.max_files_open:
        open_files.open_(connection, agent, ())
    if body.tool_rules is not None:
        guarded = {rule.tool_name for rule in body.tool_rules if rule.type == "requires_approval"}
        held = tools.attached_tools(connection, agent.id)
        if slip := misspelling(body.tool_rules, [t.name for t in held], [t.name for t in usable]):
            raise Invalid(f"tool_rules: {slip}")
        check_arguments(body.tool_rules, {tool.name: tool.parameters for tool in held})
        for tool in held:
            tools.set_requires_approval(connection, agent.id, tool.id, tool.name in guarded or None)
