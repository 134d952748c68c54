"""Makes the copies of blocks that a conversation keeps to itself."""

from collections.abc import Iterable

from souveraine.core.block_labels import labelled_blocks, shown_label
from souveraine.domain.blocks import BLOCK_PATTERNS, DEFAULT_LIMIT, ROOT_LABEL, isolated_path
from souveraine.errors import Invalid
from souveraine.store.agent.agents import Agent
from souveraine.v1.memfs_pb2 import Change
from souveraine_gateway.usecases.context import RequestContext


async def copy_blocks(
    context: RequestContext, agent: Agent, conversation_id: str, labels: Iterable[str]
) -> dict[str, str]:
    """Copies the blocks as `agent` sees them. Returns the conversation's `isolated_blocks`."""
    if not (wanted := list(labels)):
        return {}
    memory = context.gateway.memory(agent)
    files = labelled_blocks(agent, (await memory.read(patterns=BLOCK_PATTERNS)).files)
    files.pop(ROOT_LABEL, None)
    stored_labels = {shown_label(label, file): label for label, file in files.items()}
    changes: dict[str, Change] = {}
    for asked in wanted:
        if (label := stored_labels.get(asked, asked.removeprefix("system/"))) not in files:
            raise Invalid(
                f"isolated_block_labels: agent {agent.id} has no block {asked} that can be isolated"
            )
        file = files[label]
        copy = Change(
            path=isolated_path(conversation_id, label), write=file.body, frontmatter=file.frontmatter
        )
        # Outside `system/`, only its own frontmatter limits and protects a file.
        copy.frontmatter.limit = max(file.frontmatter.limit or DEFAULT_LIMIT, len(file.body))
        copy.frontmatter.read_only = file.protected
        changes[label] = copy
    await memory.own.write(changes.values(), actor=context.actor, summary="Copy blocks for a conversation")
    return {label: change.path for label, change in changes.items()}
