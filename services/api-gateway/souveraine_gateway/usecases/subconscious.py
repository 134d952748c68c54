"""Reading an agent's inbox and Aster's ledgers, and dismissing a thought."""

from souveraine.core.inbox import remove_thoughts
from souveraine.domain import inbox
from souveraine.errors import NotFound
from souveraine.store.agent.agents import Agent
from souveraine.store.background import thoughts
from souveraine.v1.memfs_pb2 import Snapshot
from souveraine_gateway.usecases.context import RequestContext


async def read_inbox(
    context: RequestContext, agent: Agent
) -> tuple[dict[str, list[inbox.InboxItem]], list[str]]:
    """The open and the sent items by the path of their box, and what is wrong with any box."""
    memory = await context.gateway.memory(agent).read(inbox.FILES)
    boxes = inbox.parse_inbox(memory.files)
    items = {path: [i for i in box.items if path == inbox.SENT or not i.done] for path, box in boxes.items()}
    for item in items.pop(inbox.OVERFLOW):
        items[inbox.box_for(item)].append(item)
    return items, [box.problem for box in boxes.values() if box.problem]


async def dismiss(context: RequestContext, agent: Agent, thought_id: str) -> None:
    """A thought that has surfaced is also kept from the model, if it has not heard it yet."""
    gateway = context.gateway
    if not await remove_thoughts(
        gateway,
        agent,
        lambda _, item: item.id == thought_id,
        actor=context.actor,
        summary="Dismiss a thought",
    ):
        raise NotFound("this thought is no longer in the inbox")
    await gateway.store.write(
        lambda connection: thoughts.mark(connection, agent.id, [thought_id], heard=True)
    )


async def read_ledgers(context: RequestContext, agent: Agent) -> Snapshot:
    return await context.gateway.memory(agent).subconscious.read(patterns=["ledger/*.md"])
